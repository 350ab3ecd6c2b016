"""What a scenario may say."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, WithJsonSchema

from foveate.core.errors import unknown
from foveate.core.parameters import Count, NonNegative, Positive
from foveate.imaging.example import MOST_EXAMPLES
from foveate.plugins.registry import DEFAULTS
from foveate.scenarios.spec.yaml_file import Document, Key

Task = Literal["search", "explore", "scanpath", "label"]
Natural = Annotated[int, Field(ge=0)]
M = TypeVar("M", bound=BaseModel)


def _one_or_many(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _either(*forms: dict[str, Any]) -> WithJsonSchema:
    """For a field that is checked by hand, since a union's errors would name every branch."""
    return WithJsonSchema({"anyOf": list(forms)})


PLUGIN_FORMS: list[dict[str, Any]] = [
    {"type": "string"},
    {"type": "object", "properties": {"name": {"type": "string"}}},
]
Plugin = Annotated[Any, _either(*PLUGIN_FORMS)]
Team = Annotated[Any, _either(*PLUGIN_FORMS, {"type": "array", "items": {"anyOf": PLUGIN_FORMS}})]
Many = BeforeValidator(_one_or_many)


class Strict(BaseModel):
    model_config = ConfigDict(
        extra="forbid", use_attribute_docstrings=True, coerce_numbers_to_str=True, allow_inf_nan=False
    )


class DemoSource(Strict):
    """Things planted on textured grounds."""

    source: Literal["demo"] = "demo"
    count: Annotated[int, Field(ge=2, le=5000)] = 36
    """How many pictures."""
    seed: Natural = 0
    """Seed of the composition."""
    labels: Literal["things", "grounds"] = "things"
    """Label the boxed things, or each whole picture by its ground."""


class DisplaysSource(Strict):
    """Visual-search displays: one target bar among distractors."""

    source: Literal["displays"] = "displays"
    search: Annotated[list[Literal["colour", "orientation", "conjunction"]], Many, Field(min_length=1)] = [
        "colour",
        "orientation",
        "conjunction",
    ]
    """What sets the target apart. The first two are feature searches."""
    set_sizes: Annotated[list[Annotated[int, Field(ge=2, le=36)]], Many, Field(min_length=1)] = [4, 9, 16, 25]
    """Bars in a display."""
    repeats: Annotated[int, Field(ge=1, le=200)] = 5
    """Displays for each search and set size."""
    absent: bool = False
    """Add as many displays again that have no target."""
    seed: Natural = 0
    """Seed of the layout."""


class QueryEntry(Strict):
    file: str | None = None
    """Relative to `images`, or else to the file that lists it."""
    text: str | None = None
    """Words: alone, or beside the file."""
    label: str | None = None
    """By default the file's own label in the truth, or else the words."""
    box: tuple[float, float, float, float] | None = None
    """x, y, w, h."""


class TrialEntry(Strict):
    scene: str
    """The image to explore."""
    targets: list[tuple[float, float, float, float]]
    """The true boxes in the scene. Empty if the target is absent."""
    source: str | None = None
    """The image that shows the target. Without it, the explorer views freely."""
    box: tuple[float, float, float, float] | None = None
    """The target in `source`."""
    start: tuple[float, float] | None = None
    """The first fixation. In a search with people's fixations, by default the median of their first ones."""
    group: str | None = None
    """Figures are also given for each group. By default, the scene's mean grey level."""


class Options(Strict):
    """The keys that a sweep may vary, beside the plug-ins' parameters."""

    model: Plugin = DEFAULTS["model"]
    """A name, module:Class or file.py:Class; or a mapping of `name` and parameters."""
    detector: Plugin = None
    """As `model`. It boxes the objects of a labelling or a refined search. By default `owlvit`."""
    coordinator: Plugin = DEFAULTS["coordinator"]
    """As `model`."""
    emission: Plugin = DEFAULTS["emission"]
    """As `model`."""
    explorer: Team = DEFAULTS["explorer"]
    """As `model`. For `explore`, a list of them is a team."""
    share: bool = True
    """Whether a team's members have a blackboard in common."""
    share_delay_ms: NonNegative = 0
    """How long an entry on it takes to reach the others."""
    recogniser: Plugin = None
    """As `model`. By default the explorer's own, or else `layout` to explore and `instances` to refine."""
    top: Count | Literal["all"] = 100
    """Hits or finds to score, the query's own aside. ROC curves are complete only with `all`."""
    refine: Natural = 0
    """The budget of closer looks in a search."""
    deadline_ms: NonNegative | None = None
    """Stop each search at this virtual time."""
    budget: Count | None = None
    """The most fixations of each explorer in a trial."""
    examples: Annotated[int, Field(ge=1, le=MOST_EXAMPLES)] = 5
    """For `label`: how many of its queries each concept is given."""


class Scenario(Options):
    """A study for `foveate run`. Paths are relative to this file."""

    name: str | None = None
    """The report's title. By default the file's name."""
    task: Task = "search"
    """What is measured."""
    images: Annotated[
        Any, _either({"type": "string"}, DemoSource.model_json_schema(), DisplaysSource.model_json_schema())
    ]
    """A folder; `demo` or `displays`; or a mapping of `source` and its parameters."""
    truth: str | None = None
    """A file,label CSV; COCO JSON; a fixations CSV; or `folders`. Built-in sources bring their own."""
    queries: Annotated[Any, _either({"type": "string"}, {"type": "array"})] = "all"
    """A CSV or list of queries, each with a file or text, and perhaps a label and box; `all`; or `words`."""
    trials: Annotated[Any, _either({"type": "string"}, {"type": "array", "items": TrialEntry.model_json_schema()})] = (
        None
    )
    """For `explore`: a JSON file, or a list. By default they come from the truth's boxes or fixations."""
    k: Annotated[list[Count], Many, Field(min_length=1, max_length=20)] = [1, 10]
    """Depths for precision and recall."""
    near: NonNegative = 0
    """For `explore`: a fixation within this many pixels of a target's box is on it."""
    seeds: Annotated[list[Natural], Many, Field(min_length=1)] = [0]
    """Every configuration runs once with each."""
    sweep: dict[str, Annotated[list[Any], Field(min_length=1)]] = {}
    """Keys such as `coordinator` or `model.fovea`, each with its values. Every combination runs."""
    timeout_s: Positive = 300
    """A query or trial that takes longer is taken never to finish. A labelling has this long for each image."""


USED_BY: Mapping[Task, Sequence[str]] = {
    "search": (
        "model",
        "detector",
        "coordinator",
        "emission",
        "explorer",
        "recogniser",
        "top",
        "refine",
        "deadline_ms",
    ),
    "explore": ("model", "explorer", "recogniser", "top", "budget", "share", "share_delay_ms"),
    "scanpath": ("model", "emission"),
    "label": ("model", "detector", "coordinator", "emission", "explorer", "examples"),
}
CASE_KEYS: Mapping[Task, Sequence[str]] = {
    "search": ("queries", "k"),
    "explore": ("trials", "near"),
    "scanpath": (),
    "label": ("queries",),
}


def validated(shape: type[M], data: Any, document: Document, key: Key = ()) -> M:
    """Check the data at `key`, and blame a line for the first mistake."""
    if not isinstance(data, Mapping):
        raise document.mistake(key, f"expected a mapping with keys such as {', '.join(list(shape.model_fields)[-3:])}")
    try:
        return shape.model_validate(data)
    except ValidationError as error:
        # A misspelt key also leaves the right one missing, and the misspelling is the cause.
        first = min(error.errors(), key=lambda found: found["type"] != "extra_forbidden")
        name = first["loc"][0]
        if first["type"] == "extra_forbidden":
            cause = unknown("key", name, shape.model_fields)
        elif first["type"] == "missing" and len(first["loc"]) == 1:
            cause = f"the key `{name}` is missing"
        elif first["type"] == "literal_error":
            cause = unknown(
                str(name), first["input"], first["ctx"]["expected"].replace(" or", ",").replace("'", "").split(", ")
            )
        else:
            cause = f"{name} cannot be {first['input']!r}: {first['msg'].replace('Input should', 'it should')}"
        raise document.mistake((*key, *first["loc"]), cause) from None
