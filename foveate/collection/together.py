"""One search of several collections, each with its own index."""

from collections.abc import Sequence
from dataclasses import astuple, replace
from typing import Unpack

from foveate.collection.collection import Collection
from foveate.collection.searching.filters import NothingChosenError
from foveate.collection.searching.options import USUAL_TOP, SearchOptions
from foveate.core.boxes import BoxLike
from foveate.core.results import SearchResult, Stats
from foveate.imaging.example import QueryLike


def search_together(
    collections: Sequence[Collection],
    query: QueryLike = (),
    box: BoxLike | None = None,
    **options: Unpack[SearchOptions],
) -> SearchResult:
    """As `Collection.search`. A filter need match a file in only one of them."""
    results, refusals = [], []
    for photos in collections:
        try:
            results.append(photos.search(query, box, **options))
        except NothingChosenError as error:
            refusals.append(str(error))
    if not results:
        raise NothingChosenError("; ".join(refusals) or "name a collection to search")
    return results[0] if len(results) == 1 else _merged(results, options.get("top", USUAL_TOP))


def _merged(results: Sequence[SearchResult], top: int | None) -> SearchResult:
    """Matches come first, under the strictest cut-off of any collection that has one. A file is listed once."""
    matching = [result for result in results if not all(hit.weak for hit in result.hits)]
    cut_off = max(result.cut_off for result in matching or results)
    hits = {(hit.path, hit.time): hit for result in reversed(results) for hit in result.hits}.values()
    told = [replace(hit, weak=hit.weak or (hit.score < cut_off and not hit.example)) for hit in hits]
    ranked = sorted((hit for hit in told if top or not hit.weak), key=lambda hit: (hit.weak, -hit.score, hit.path))
    stats = Stats(*map(sum, zip(*(astuple(result.stats) for result in results), strict=True)))
    return replace(
        results[0],
        hits=ranked[:top],
        stats=replace(stats, virtual_ms=max(result.stats.virtual_ms for result in results)),
        truncated=any(result.truncated for result in results),
        skipped=[each for result in results for each in result.skipped],
        trace=[event for result in results for event in result.trace],
        cut_off=cut_off,
        provisional=any(result.provisional for result in results),
    )
