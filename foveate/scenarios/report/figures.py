"""A study's curves, as SVG and PDF."""

import io
import re
import warnings
from collections.abc import Iterator, Sequence
from itertools import cycle
from typing import Any, NamedTuple

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_pdf import FigureCanvasPdf
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from matplotlib.ticker import LogFormatter, MaxNLocator

from foveate.formats.pages import readable
from foveate.plugins.registry import METHODS
from foveate.scenarios.metrics.fixations import SCORE_BINS
from foveate.scenarios.metrics.glossary import SHARE, meaning
from foveate.scenarios.metrics.retrieval import FALSE_RATES
from foveate.scenarios.report.findings import has_whole_roc, headline_metric, meaning_in
from foveate.scenarios.report.summary import Tally, series_of

# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#999999")
DASHES = ("-", "--", ":", "-.")
STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "foveate",
    "pdf.fonttype": 42,
    "text.parse_math": False,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.prop_cycle": cycler(linestyle=["-", "--"]) * cycler(color=COLOURS),
}
MOST_LINES, MOST_CATEGORIES, MOST_PANELS, MOST_RASTER_ROWS = 16, 12, 6, 60
AXES = {
    "tokens_heard": ("Quality against tokens heard", "tokens heard", "mean average precision"),
    "virtual_ms": ("Quality against virtual time", "virtual time (ms)", "mean average precision"),
    "fixations": ("Targets found against fixations", "fixations", "share of targets fixated"),
}
GROUPED = ("reaction_ms", "fixations_to_target", "first_on_target", "score_on_target", "score_off_target")


class Drawn(NamedTuple):
    name: str
    title: str
    svg: bytes
    pdf: bytes


def draw_figures(summary: dict[str, Any], tallies: Sequence[Tally], trace: list[dict[str, Any]]) -> list[Drawn]:
    configurations, tallies = (
        summary["configurations"][:MOST_LINES],
        tallies[: len(summary["configurations"])][:MOST_LINES],
    )
    with_baselines = configurations + summary["baselines"]
    with mpl.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # The reader's own fonts draw the text.
        figures = [
            *_comparison(with_baselines, summary),
            *_saccades(with_baselines),
            *_by_numbers(summary),
            *_step_curves(configurations),
            *(_roc(configurations, tallies) if has_whole_roc(summary) else ()),
            *_scores(configurations, tallies),
            *_by_group(configurations),
            *_raster(trace),
        ]
        return [Drawn(name, title, *_encoded(figure)) for name, title, figure in figures]


Figures = Iterator[tuple[str, str, Figure]]


def _comparison(configurations: list[Any], summary: dict[str, Any]) -> Figures:
    """The axis shows the metric's whole range, or starts from zero, so that noise does not look like a difference."""
    metric = headline_metric(summary)
    shown, known = [each for each in configurations if metric in each["metrics"]], meaning_in(summary, metric)
    figure, axes = _canvas(known.scale, "", height=1 + 0.3 * len(shown))
    for row, (each, colour) in enumerate(zip(shown, cycle(COLOURS))):
        estimate = each["metrics"][metric]
        axes.plot([estimate["low"], estimate["high"]], [row, row], "-", color=colour)
        axes.plot(estimate["mean"], row, "o", color=colour)
    axes.set_yticks(range(len(shown)), [_label(each["label"]) for each in shown])
    axes.set_ylim(len(shown) - 0.5, -0.5)
    axes.set_xlim(0, 1.02 if known.unit == SHARE or metric == "auc" else 1.05 * axes.get_xlim()[1])
    yield "comparison", f"{known.name}, with 95% intervals", figure


def _saccades(configurations: list[Any]) -> Figures:
    if shown := [each for each in configurations if each["curves"].get("saccades")]:
        figure, axes = _canvas("saccades", "share of targets reached")
        lines = [axes.plot(*np.transpose(each["curves"]["saccades"]), marker=".")[0] for each in shown]
        axes.set(ylim=(0, 1.02), xlim=(0, min(each["curves"]["saccades"][-1][0] for each in shown) + 0.3))
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        _legend(figure, lines, [each["label"] for each in shown])
        yield "saccades", "Targets reached against saccades", figure


def _by_numbers(summary: dict[str, Any]) -> Figures:
    """The headline metric against each swept number, and against the reaction time that goes with it."""
    metric = headline_metric(summary)
    known, shown = meaning_in(summary, metric), [c for c in summary["configurations"] if metric in c["metrics"]]
    for key in shown[0]["swept"]:
        if (series := _series_along(key, shown)) is None:
            continue
        for name, across in _axes_for(key, shown).items():
            figure, axes = _canvas(across, f"{metric} ({known.unit})")
            points = {
                others: [(_position(each, key, across), *each["metrics"][metric].values()) for each in own]
                for others, own in series.items()
            }
            _lines(figure, axes, points)
            # A trade of speed for accuracy is often a few hundredths, which the whole range would flatten.
            if across == key:
                axes.set_ylim(0, 1.02 if known.unit == SHARE else None)
            yield name, f"{known.name}, against {across}, with 95% intervals", figure


def _axes_for(key: str, configurations: list[Any]) -> dict[str, str]:
    """By the figure's name, what its x axis shows."""
    name = re.sub(r"\W", "-", key)
    if not (key.startswith("coordinator.") and all("decision_ms" in each["metrics"] for each in configurations)):
        return {name: key}
    return {name: key, name.replace("coordinator", "speed-accuracy"): f"reaction time in virtual ms, as {key} varies"}


def _position(configuration: Any, key: str, across: str) -> float:
    return float(configuration["swept"][key] if across == key else configuration["metrics"]["decision_ms"]["mean"])


def _series_along(key: str, configurations: list[Any]) -> dict[tuple[str, ...], list[Any]] | None:
    """For each setting of whatever else is swept, the configurations. None unless the key has several numbers."""
    values = {each["swept"][key] for each in configurations}
    if len(values) < 2 or not all(re.fullmatch(r"-?[\d.]+(e[-+]?\d+)?", value) for value in values):
        return None
    series: dict[tuple[str, ...], list[Any]] = {}
    for each in configurations:
        others = (
            value if name in METHODS else f"{name}={value}" for name, value in each["swept"].items() if name != key
        )
        series.setdefault(tuple(others), []).append(each)
    return dict(list(series.items())[:MOST_LINES])


def _lines(figure: Figure, axes: Axes, series: dict[tuple[str, ...], list[tuple[float, ...]]]) -> None:
    """Of several settings, the first gives a line its colour, and the others its dashes."""
    firsts, rests = (list(dict.fromkeys(key[part] for key in series)) for part in (slice(1), slice(1, None)))
    lines = []
    for key, points in series.items():
        place = firsts.index(key[:1])
        dashes = DASHES[(rests.index(key[1:]) + place // len(COLOURS)) % len(DASHES)]
        lines.append(_band(axes, sorted(points), color=COLOURS[place % len(COLOURS)], linestyle=dashes))
    if all(float(point[0]).is_integer() for points in series.values() for point in points):
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    if len(series) > 1:
        _legend(figure, lines, [", ".join(key) for key in series])


def _band(axes: Axes, points: Sequence[Sequence[float]], **style: Any) -> Any:
    """Each point is x, and an estimate's mean, low and high."""
    x, mean, low, high = np.array(points).reshape(-1, 4).T
    (line,) = axes.plot(x, mean, marker="o", markersize=3, **style)
    axes.fill_between(x, low, high, color=line.get_color(), alpha=0.12, linewidth=0)
    return line


def _step_curves(configurations: list[Any]) -> Figures:
    for axis, (title, across, up) in AXES.items():
        curves = [
            (each["label"], np.array(each["curves"][axis])) for each in configurations if each["curves"].get(axis)
        ]
        if curves:
            figure, axes = _canvas(across, up)
            end = max(points[-1, 0] for _, points in curves) * 1.1
            lines = [axes.step([*p[:, 0], end], [*p[:, 1], p[-1, 1]], where="post")[0] for _, p in curves]
            if axis != "virtual_ms":
                axes.set_xscale("log")
                axes.xaxis.set_major_formatter("{x:,.0f}")
                axes.xaxis.set_minor_formatter(LogFormatter(minor_thresholds=(1.5, 0.5)))
            axes.set_ylim(0, 1.02)
            _legend(figure, lines, [label for label, _ in curves])
            yield axis.replace("_", "-"), title, figure


def _roc(configurations: list[Any], tallies: Sequence[Tally]) -> Figures:
    counts = {key[1]: count for key, (_, count) in tallies[0].curves.items() if key[0] == "roc"}
    if not counts:
        return
    categories = sorted(sorted(counts, key=lambda label: -counts[label])[:MOST_CATEGORIES])
    columns = min(len(categories), 4 if len(categories) > 6 or len(categories) == 4 else 3)
    rows = -(-len(categories) // columns)
    figure = Figure((6.4, 1 + rows * min(5.6 / columns, 2.4)), layout="constrained")
    for place, category in enumerate(categories):
        axes = figure.add_subplot(rows, columns, place + 1, title=_label(category), xlim=(0, 1), ylim=(0, 1.02))
        lines = [axes.plot(FALSE_RATES, each.curve("roc", category))[0] for each in tallies]
        axes.plot([0, 1], [0, 1], ":", color="#bbbbbb")
        axes.set(xlabel="false positive rate", ylabel="true positive rate", xticks=[0, 0.5, 1], yticks=[0, 0.5, 1])
        axes.label_outer()
    _legend(figure, lines, [each["label"] for each in configurations])
    yield (
        "roc",
        "ROC by category" + (f" (the {MOST_CATEGORIES} most queried)" if len(counts) > len(categories) else ""),
        figure,
    )


def _scores(configurations: list[Any], tallies: Sequence[Tally]) -> Figures:
    if ("scores",) in tallies[0].curves:
        figure, axes = _canvas("recognition score", "share of visits")
        centres = (SCORE_BINS[1:] + SCORE_BINS[:-1]) / 2
        lines = [axes.plot(centres, (n := each.curve("scores")) / (n.sum() or 1), marker=".")[0] for each in tallies]
        _legend(figure, lines, [each["label"] for each in configurations])
        yield "scores", "Scores of the places visited", figure


def _by_group(configurations: list[Any]) -> Figures:
    """A panel for each series of groups."""
    for metric in GROUPED:
        measured = {group for each in configurations for group, metrics in each["groups"].items() if metric in metrics}
        panels = dict(list(series_of(measured).items())[:MOST_PANELS])
        # Grey levels are for how scores bear a change of light, and set sizes for how long a search takes.
        if not panels or metric.startswith("score") != (list(panels) == ["grey"]):
            continue
        rows, known = 1 + (len(panels) > 3), meaning(metric)
        figure = Figure((6.4, 1 + 2.2 * rows), layout="constrained")
        cells = figure.subplots(rows, -(-len(panels) // rows), sharey=True, squeeze=False).T.ravel()
        for axes, (panel, groups) in zip(cells, panels.items(), strict=False):
            lines = []
            for each in configurations:
                own = ((x, each["groups"].get(group, {}).get(metric)) for x, group in groups)
                lines.append(_band(axes, [(x, *estimate.values()) for x, estimate in own if estimate]))
            axes.set(title=_label(panel), xlabel="mean grey level" if panel == "grey" else "set size")
            axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
        for spare in cells[len(panels) :]:
            spare.remove()
        cells[0].set_ylim(0, 1.02 if known.unit == SHARE else None)
        figure.supylabel(known.unit, fontsize="medium")
        _legend(figure, lines, [each["label"] for each in configurations])
        yield metric.replace("_", "-"), f"{known.name}, by group", figure


def _raster(trace: list[dict[str, Any]]) -> Figures:
    woken = [event["image"] for event in trace if event["kind"] == "wake"]
    # From first to last, since it is the last to wake who are delayed.
    rows = {name: row for row, name in enumerate(woken[:: len(woken) // MOST_RASTER_ROWS + 1])}
    if not rows:
        return
    figure, axes = _canvas("virtual time (ms)", "agents, as they woke", height=1.6 + 0.06 * len(rows))
    events = [(event, rows[event["image"]]) for event in trace if event["image"] in rows]

    def of(kind: str) -> Any:
        return (
            np.array([(e["time_ms"], row, e.get("value", 0)) for e, row in events if e["kind"] == kind])
            .reshape(-1, 3)
            .T
        )

    time, row, length = of("delay")
    delays = axes.hlines(row, time, time + length, color="#f4b183", linewidth=2.5, zorder=1)
    time, row, cosine = of("emit")
    spikes = axes.scatter(time, row, c=cosine, marker="|", s=16, linewidths=1.2, cmap="viridis_r", vmin=0, vmax=1)
    wakes = axes.scatter(of("wake")[0], of("wake")[1], marker=">", s=8, color=COLOURS[0])
    decisions = axes.scatter(of("decide")[0], of("decide")[1], marker="x", s=9, linewidths=0.7, color="black")
    axes.invert_yaxis()
    axes.set_yticks([])
    figure.colorbar(spikes, ax=axes, label="cosine with the query", shrink=0.7)
    _legend(figure, [wakes, spikes, delays, decisions], ["woke", "fired", "delayed", "decided"])
    yield "raster", f"The first search: {len(rows)} of its {len(woken)} woken agents", figure


def _canvas(across: str, up: str, height: float = 3.4) -> tuple[Figure, Axes]:
    figure = Figure((6.4, height), layout="constrained")
    return figure, figure.add_subplot(xlabel=across, ylabel=up)


def _label(text: str) -> str:
    return readable(text if len(text) <= 56 else f"{text[:27]}…{text[-28:]}")


def _legend(figure: Figure, handles: Sequence[Any], labels: Sequence[str]) -> None:
    columns = max(min(80 // (max(map(len, labels)) + 6), 4), 1)
    figure.set_figheight(figure.get_figheight() + 0.18 * (len(labels) // columns))
    figure.legend(
        handles, [_label(label) for label in labels], loc="outside lower center", ncols=columns, frameon=False
    )


def _encoded(figure: Figure) -> tuple[bytes, bytes]:
    svg, pdf = io.BytesIO(), io.BytesIO()
    # savefig would draw everything twice, and the layout need not be worked out again.
    FigureCanvasSVG(figure).print_svg(svg, metadata={"Date": None})  # type: ignore[no-untyped-call]
    figure.set_layout_engine("none")
    FigureCanvasPdf(figure).print_pdf(pdf, metadata={"CreationDate": None})  # type: ignore[no-untyped-call]
    return svg.getvalue(), pdf.getvalue()
