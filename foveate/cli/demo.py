"""The command that shows what foveate does, with no photos of the user's."""

from pathlib import Path
from typing import Annotated

from typer import Option

from foveate.cli import options as shared
from foveate.cli.output import remark
from foveate.cli.search import search


def demo(
    out: Annotated[Path, Option(metavar="DIR", help="Where the photos and the contact sheet go.")] = Path(
        "foveate-demo"
    ),
    model: shared.Model = None,
) -> None:
    """Compose a small collection, and find a cat in it by a box, and a cup in words."""
    import shlex

    from foveate.core.capabilities import capabilities
    from foveate.demo.scenes import compose_demo
    from foveate.plugins.registry import resolve

    folder, things = compose_demo(out / "photos")
    cats = [thing for thing in things if thing.label == "cat"]
    query, box, sheet = folder / cats[0].file, str(cats[0].box), out / "hits.html"
    chosen = ["--model", model] if model else []

    def show(*arguments: object) -> None:
        remark(f"  foveate {shlex.join(map(str, ['search', folder, *arguments, *chosen]))}")

    remark(f"A cat is planted in {len(cats)} of the photos in {folder}. Running:")
    show(query, "--box", box, "--top", len(cats), "--html", sheet)
    search(folder, query, box, top=len(cats), html=sheet, model=model)
    if capabilities(resolve("model", model or {})).text:
        words, second = "a cup of coffee", out / "words.html"
        remark("A cup is planted in as many. With no example at all:")
        show("--text", words, "--all", "--html", second)
        search(folder, text=words, every=True, html=second, model=model)
    remark(f"Open the pages in {out} to see the boxes, or try: foveate serve {shlex.quote(str(folder))}")
