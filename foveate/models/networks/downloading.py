"""Fetching a checkpoint's files from the Hugging Face hub."""

from pathlib import Path
from typing import Any

from foveate.core.logs import log
from foveate.models.networks.checkpoints import TENSORS, Checkpoint

LOGGED_STEPS = 5
under_way: dict[str, tuple[int, int]] = {}
"""For whoever shows progress: each running download's megabytes so far, and in all."""


def in_hub_cache(checkpoint: Checkpoint, name: str) -> Path | None:
    """Another program's copy, which is used and left where it is."""
    from huggingface_hub import try_to_load_from_cache

    cached = try_to_load_from_cache(checkpoint.repository, name, revision=checkpoint.revision)
    return Path(cached) if isinstance(cached, str) else None


def download(checkpoint: Checkpoint, name: str, folder: Path) -> Path:
    import huggingface_hub as hub
    from huggingface_hub import constants
    from tqdm.auto import tqdm

    class Bar(tqdm):  # type: ignore[type-arg]
        """A terminal gets the bar, and anything else a line now and then."""

        arrived = 0

        def __init__(self, *arguments: Any, **options: Any) -> None:
            options.pop("name", None)
            shown: dict[str, Any] = {
                "desc": checkpoint.name,
                "disable": None if name == TENSORS else True,
                "leave": False,
            }
            super().__init__(*arguments, **options | shown)

        def update(self, n: float = 1) -> bool | None:
            before, total = self.arrived // 10**6, checkpoint.megabytes
            self.arrived += int(n)
            under_way[checkpoint.name] = (now := min(self.arrived // 10**6, total)), total
            if self.disable and now * LOGGED_STEPS // total > before * LOGGED_STEPS // total:
                log.warning(f"Downloaded {now} of {total} MB.")
            return super().update(n)

    constants.HF_HUB_DISABLE_TELEMETRY = True  # The host program may have loaded it before foveate.
    place = {"repo_id": checkpoint.repository, "filename": name, "revision": checkpoint.revision}
    # One short request first: the download itself retries for a long time before it gives up.
    hub.get_hf_file_metadata(hub.hf_hub_url(**place), timeout=10)
    if name == TENSORS:
        log.warning(f"Downloading {checkpoint.name}, {checkpoint.megabytes} MB. This happens once.")
    try:
        fetch: Any = hub.hf_hub_download
        return Path(fetch(**place, local_dir=folder, cache_dir=folder / "cache", tqdm_class=Bar))
    finally:
        under_way.pop(checkpoint.name, None)
