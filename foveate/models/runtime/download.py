"""Fetching a checkpoint's files from the Hugging Face hub."""

import os
import time
from collections.abc import Iterable
from http import HTTPStatus
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from foveate.core.logs import log
from foveate.models.runtime.checkpoints import TENSORS, Checkpoint

LOGGED_STEPS = 5
HEADER_BYTES = 10**6
"""A range that ends before this holds only the list of tensors, and is too short to show progress for."""
BUSY = {408, 429, 500, 502, 503, 504}
ATTEMPTS = 6
"""It gives up after this many in a row that brought nothing."""
LONGEST_WAIT = 120
under_way: dict[str, tuple[int, int]] = {}
"""For whoever shows progress: each running download's megabytes so far, and in all."""


def in_hub_cache(checkpoint: Checkpoint, name: str) -> Path | None:
    """Another program's copy, which is used and left where it is."""
    from huggingface_hub import try_to_load_from_cache

    cached = try_to_load_from_cache(checkpoint.repository, name, revision=checkpoint.revision)
    return Path(cached) if isinstance(cached, str) else None


class DownloadError(Exception):
    """Its message is the cause, in words for the user."""


def download(checkpoint: Checkpoint, name: str, folder: Path) -> Path:
    """It goes on from whatever an earlier attempt or run has left. The hub's own downloader would start again."""
    folder.mkdir(parents=True, exist_ok=True)
    (partial := folder / f"{name}.partial").touch()
    failures, gap = 0, checkpoint.gap if name == TENSORS else None
    while True:
        before = partial.stat().st_size
        if gap and before == gap.start:
            os.truncate(partial, before := gap.stop)
        end = gap.start if gap and before < gap.start else None
        if not (failure := _fetch_rest(checkpoint, name, partial, end)):
            if partial.stat().st_size == end:
                continue
            return partial.replace(folder / name)
        failures = 1 if partial.stat().st_size > before else failures + 1
        if not failure.passing or failures == ATTEMPTS:
            raise DownloadError(failure.cause)
        wait = min(2 ** (failures - 1) if failure.wait is None else failure.wait, LONGEST_WAIT)
        log.warning(f"The download stopped ({failure.cause}). It goes on in {wait} s.")
        time.sleep(wait)


class _Failure(NamedTuple):
    cause: str
    passing: bool
    """Whether it is worth trying again."""
    wait: int | None = None
    """Seconds, if the server has asked for some."""


def _fetch_rest(checkpoint: Checkpoint, name: str, partial: Path, end: int | None) -> _Failure | None:
    """Up to the byte before `end`. A server that serves no ranges sends the whole file, which will do too."""
    import huggingface_hub as hub
    from huggingface_hub import constants
    from huggingface_hub.utils import build_hf_headers  # type: ignore[attr-defined]

    constants.HF_HUB_DISABLE_TELEMETRY = True  # The host program may have loaded it before foveate.
    address = hub.hf_hub_url(checkpoint.repository, name, revision=checkpoint.revision)
    start, answered = partial.stat().st_size, False
    headers = build_hf_headers() | {"Accept-Encoding": "identity"}
    if start or end:
        headers["Range"] = f"bytes={start}-{end - 1 if end else ''}"
    timeout = constants.HF_HUB_DOWNLOAD_TIMEOUT
    try:
        with hub.get_session().stream("GET", address, headers=headers, follow_redirects=True, timeout=timeout) as reply:
            answered, status = True, reply.status_code
            if status == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
                return None  # There is no more. The caller checks what there is.
            if not reply.is_success:
                asked = reply.headers.get("Retry-After", "")
                cause = f"the server answered {status} {reply.reason_phrase}".strip()
                return _Failure(cause, status in BUSY, int(asked) if asked.isdecimal() else None)
            with partial.open("ab" if status == HTTPStatus.PARTIAL_CONTENT else "wb") as file:
                _store(
                    reply.iter_bytes(),
                    file,
                    checkpoint,
                    shown=name == TENSORS and (end or HEADER_BYTES) >= HEADER_BYTES,
                )
    except OSError as error:  # The disk's own refusals, and the hub's offline mode.
        return _Failure(error.strerror or str(error), passing=False)
    except Exception as error:  # Versions of the hub's client raise the errors of different HTTP libraries.
        # A machine with no network is told so at once, but a connection that broke may come back.
        return _Failure(str(error) or type(error).__name__, passing=answered or start > 0)
    return None


def _store(chunks: Iterable[bytes], file: BinaryIO, checkpoint: Checkpoint, shown: bool) -> None:
    """A terminal gets a bar, and anything else a line now and then."""
    from tqdm.auto import tqdm

    total, gap = checkpoint.megabytes, checkpoint.gap
    done = file.tell() - (gap.stop - gap.start if gap and file.tell() >= gap.stop else 0)
    options: dict[str, Any] = {"unit": "B", "unit_scale": True, "leave": False, "disable": None if shown else True}
    if shown:
        log.warning(f"Downloading {checkpoint.name}, {total - done // 10**6} MB. This happens once.")
    try:
        with tqdm(desc=checkpoint.name, total=total * 10**6, initial=done, **options) as bar:
            for chunk in chunks:
                before = done // 10**6
                bar.update(file.write(chunk))
                done += len(chunk)
                if shown:
                    under_way[checkpoint.name] = (now := min(done // 10**6, total)), total
                    if bar.disable and now * LOGGED_STEPS // total > before * LOGGED_STEPS // total:
                        log.warning(f"Downloaded {now} of {total} MB.")
    finally:
        under_way.pop(checkpoint.name, None)
