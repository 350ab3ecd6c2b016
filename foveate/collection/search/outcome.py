"""What is added to a search's hits at its end: its decision, its trace, and how its words were read."""

import os
from dataclasses import replace

from foveate.agents.search.coordinator import CoordinatorAgent
from foveate.collection.search.origins import Origins
from foveate.collection.search.request import SearchRequest
from foveate.collection.search.scope import Scope
from foveate.core.members import Member
from foveate.core.results import Decision, SearchResult
from foveate.core.trace import Event, Trace, TracedHit, TraceHeader
from foveate.formats.notebook import ShownResult
from foveate.formats.traces import name_in_trace
from foveate.imaging.pictures import ImageLike
from foveate.plugins.registry import label_of


def decision_of(coordinator: CoordinatorAgent, scope: Scope) -> Decision | None:
    if coordinator.decision is None:
        return None
    agent, time_ms = coordinator.decision
    origin = agent and Origins(scope).of([agent]).get(agent)
    return Decision(origin.files[0] if origin else None, time_ms)


def trace_of(request: SearchRequest, scope: Scope, events: list[Event], result: SearchResult) -> Trace:
    examples, pictures = request.examples, dict[str, ImageLike]()
    hits = [TracedHit(Member(b"", time=h.time).named(scope.name(h.path)), h.score, h.boxes) for h in result.hits]
    header = TraceHeader(
        "search",
        [label_of("coordinator", request.coordinator), label_of("emission", request.emission)],
        os.fspath(request.parts[0].folder),
        examples.reading.text,
        None if examples.first is None else name_in_trace(examples.first, "the example", pictures),
        examples.like[0].box if examples.like else None,
        hits,
        result.cut_off,
        pictures,
    )
    return Trace(events, header)


def with_reading(request: SearchRequest, result: ShownResult) -> ShownResult:
    """Tells the user how their words were read. Those that mean nothing have no nearest photos worth listing."""
    examples, notes, hits = request.examples, [], result.hits
    (text, without), given = examples.reading, request.options["without"] or ()
    if without and without != ((given,) if isinstance(given, str) else tuple(given)):
        wanted = f"“{text}”" if text else "the example" if examples.like else "any photo"
        unwanted = " and ".join(f"“{each}”" for each in without)
        notes.append(f"Read as {wanted}, keeping out {unwanted}. Words in quotes are read as they stand.")
    if text and examples.words and examples.words.meaningless and all(hit.weak for hit in hits):
        notes.append(f"The model does not know what “{text}” means. Check the spelling, or say it in English.")
        hits = hits if examples.like else []
    return replace(result, hits=hits, reading=examples.reading, notes=notes)
