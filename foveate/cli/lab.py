"""Commands for researchers."""

import inspect
import webbrowser
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import foveate
from foveate.cli import options as shared
from foveate.cli.output import print_json, print_table, progress_bar, remark, shown
from foveate.core.errors import FoveateError, InputError


def run(
    scenario: Annotated[Path, Argument(metavar="SCENARIO.yaml", help="If it names a Python file, that file is run.")],
    out: Annotated[Path | None, Option(metavar="DIR", help="By default runs/ and the scenario's name.")] = None,
    jobs: Annotated[int, Option(metavar="N", help="Worker processes.")] = 1,
    settings: shared.Settings = None,
    index: shared.Index = None,
    ray: shared.Ray = None,
    as_json: shared.Json = False,
) -> None:
    """Run a study, and write its figures and report."""
    from foveate.scenarios.report import findings as reading
    from foveate.scenarios.runner import output_folder

    overrides = shared.assignments(settings)
    summary = foveate.run(scenario, out, jobs=jobs, overrides=overrides, index=index, ray=ray, bars=progress_bar)
    if as_json:
        print_json(summary)
    else:
        headline = reading.rows(summary)[0]
        print(f"{headline.meaning.name} ({headline.meaning.scale})")
        rows = [
            (reading.number(value["mean"]), reading.interval(value), each["label"])
            if value
            else ("none", "", each["label"])
            for each, (value, _) in zip(reading.columns(summary), headline.cells, strict=True)
        ]
        print_table((headline.metric, "95% interval", "configuration"), rows)
        for finding in reading.findings(summary):
            print(shown(f"{finding.title}. {finding.verdict}"))
        for caution in reading.cautions(summary):
            remark(caution)
    remark(f"The report is {output_folder(scenario, out) / 'report.html'}")


def replay(
    sources: Annotated[
        list[Path], Argument(metavar="TRACE_OR_RUN...", help="One or two traces, or the folder of a run.")
    ],
    case: Annotated[int | None, Option(metavar="N", help="Of a run, as results.csv numbers it.  [default: 1]")] = None,
    configuration: Annotated[
        list[str] | None, Option(metavar="LABEL", help="Of a run: once or twice.  [default: its first two]")
    ] = None,
    html: Annotated[Path | None, Option(metavar="FILE", help="Write the page here, instead of opening it.")] = None,
    index: shared.Index = None,
) -> None:
    """Watch a search or an exploration, or two side by side. A run's Python files are run."""
    from foveate.core.places import cache_folder
    from foveate.formats.outputs import check_destination, check_outputs, save, write_whole
    from foveate.formats.replay.page import replay_page
    from foveate.formats.traces import read_traces

    if len(sources) > 2 or len(configuration or ()) > 2:
        raise InputError("a replay shows one trace, or two side by side")
    if html:
        check_outputs([html], sources)
        check_destination(html)
    if len(sources) == 1 and sources[0].is_dir():
        from foveate.scenarios.runner import replay_case

        page = replay_case(sources[0], 1 if case is None else case, configuration or (), index, progress_bar)
    elif case is not None or configuration:
        raise InputError("--case and --configuration choose from the folder of one run, and not from a trace")
    else:
        page = replay_page([trace for source in sources for trace in read_traces(source)[: 3 - len(sources)]])
    if html:
        save(html, page)
        return
    write_whole(opened := cache_folder() / "replay.html", page)
    remark(f"The replay is {opened}")
    webbrowser.open(opened.absolute().as_uri())


def plugins(as_json: shared.Json = False) -> None:
    """List the installed models and policies, with their parameters."""
    from foveate.plugins.registry import DEFAULTS, METHODS, installed

    listing = {kind: {name: _described(kind, name) for name in sorted(installed(kind))} for kind in METHODS}
    if as_json:
        print_json(listing)
        return
    for kind, named in listing.items():
        print(f"{kind.capitalize()}s")
        for name, plugin in named.items():
            print(f"  {name}{' (default)' if name == DEFAULTS[kind] else ''}: {plugin['summary']}")
            for parameter, about in plugin["parameters"].items():
                setting = f"{parameter}={about['default']}"
                print(f"      {setting:<26}  {about['description']}".rstrip())
        print()


def check_policy(
    spec: Annotated[str, Argument(metavar="SPEC", help="A name, module:Class or file.py:Class.")],
    settings: Annotated[
        list[str] | None, Option("--set", metavar="KEY=VALUE", help="Set one of its parameters.")
    ] = None,
) -> None:
    """Check a model or policy against its contract."""
    for passed in foveate.check_policy({"name": spec} | shared.assignments(settings)):
        print(f"ok  {passed}")


def _described(kind: Any, name: str) -> dict[str, Any]:
    from foveate.plugins.registry import find_class
    from foveate.plugins.signature import REQUIRED, descriptions_of, parameters_of

    try:
        plugin = find_class(kind, name)
    except FoveateError as error:
        return {"summary": f"broken: {error}", "parameters": {}}
    described = descriptions_of(plugin) if inspect.isclass(plugin) else {}
    parameters = {
        each.name: {
            "default": "(required)" if each.default is REQUIRED else str(each.default),
            "description": described.get(each.name, ""),
        }
        for each in (parameters_of(plugin).values() if inspect.isclass(plugin) else [])
    }
    return {"summary": (inspect.getdoc(plugin) or "").partition("\n")[0], "parameters": parameters}
