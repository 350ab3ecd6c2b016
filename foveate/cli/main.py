"""The `foveate` command."""

import codecs
import io
import logging
import os
import sys
import warnings
from typing import Annotated, Any

import typer

import foveate
from foveate.cli import collection, demo, images, lab, label, search
from foveate.cli.logs import show_log
from foveate.core.errors import FoveateError

app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
for command in (
    search.search,
    collection.serve,
    label.label,
    collection.duplicates,
    collection.index,
    images.explore,
    images.scanpath,
    collection.prune,
    demo.demo,
    lab.run,
    lab.replay,
    lab.plugins,
    lab.check_policy,
):
    app.command()(command)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"foveate {foveate.__version__}")
        raise typer.Exit


@app.callback()
def _start(
    verbose: Annotated[bool, typer.Option("--verbose", "-v", help="Log each step, and show tracebacks.")] = False,
    log_json: Annotated[bool, typer.Option("--log-json", help="Log each step as a line of JSON.")] = False,
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Print the version.")] = False,
) -> None:
    """Point at a thing, and agents find and box it across a folder of photos."""
    show_log(verbose, log_json)


def _own_bytes(error: Any) -> tuple[str | bytes, int]:
    try:
        return codecs.lookup_error("surrogateescape")(error)
    except UnicodeError:
        return codecs.backslashreplace_errors(error)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A name keeps its own bytes where it can. An encoding that lacks its letters spells them out.
        codecs.register_error("own bytes", _own_bytes)
        same = sys.stdout.encoding == sys.getfilesystemencoding()
        sys.stdout.reconfigure(errors="own bytes" if same else "backslashreplace")
    # A bad photo gets one message, ours.
    warnings.filterwarnings("ignore", module="PIL")
    for library in ("tifffile", "imagecodecs"):
        logging.getLogger(library).addHandler(logging.NullHandler())
    os.environ.setdefault("OPENCV_LOG_LEVEL", "ERROR")
    try:
        app(prog_name="foveate")
    except (FoveateError, OSError) as error:
        # An OSError that names a file is the system refusing a user's path. Any other is a fault.
        if isinstance(error, OSError) and not error.filename:
            raise
        logging.getLogger("foveate").info("the error came from:", exc_info=True)
        for line in str(error).split("\n"):
            print("foveate: " + "".join(c if c.isprintable() else ascii(c)[1:-1] for c in line), file=sys.stderr)
        sys.exit(2)
