import argparse
import importlib
import os
import platform
import tempfile
from pathlib import Path

from benchmarks.measuring import Bench, apart
from foveate.core.cores import cores

PARTS = (
    "indexing",
    "waiting",
    "peers",
    "queries",
    "words",
    "labelling",
    "zooms",
    "looks",
    "race",
    "teams",
    "explorers",
    "sweeps",
    "people",
    "learning",
    "folders",
    "videos",
    "duplicates",
    "scale",
    "shards",
    "runner",
    "page",
    "illusions",
)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks")
    parser.add_argument("data", type=Path, help="the folder of sets: objects, logos, covers, faces and so on")
    parser.add_argument("parts", nargs="*", help=f"by default all of: {', '.join(PARTS)}")
    parser.add_argument("--indexes", type=Path, help="keep the indexes that are not themselves timed here")
    arguments = parser.parse_args()
    if not (arguments.data / "objects").is_dir() or set(arguments.parts) - set(PARTS):
        parser.error("name the data folder, as in `make bench DATA=path/to/sets`, and only known parts")
    os.environ |= {"TRANSFORMERS_VERBOSITY": "error", "HF_HUB_DISABLE_PROGRESS_BARS": "1"}
    info = Path("/proc/cpuinfo").read_text()
    names = [line.partition(":")[2].strip() for line in info.splitlines() if line.startswith("model name")]
    print(f"{(names or [platform.machine()])[0]}, {cores()} cores, {'with' if 'vnni' in info else 'without'} VNNI")
    with tempfile.TemporaryDirectory() as kept:
        for part in arguments.parts or PARTS:
            print(f"\n## {part}", flush=True)
            with tempfile.TemporaryDirectory() as scratch:
                bench = Bench(arguments.data.resolve(), Path(scratch), arguments.indexes or Path(kept))
                # Or it would profit from the queries that an earlier part has left in memory.
                apart(importlib.import_module(f"benchmarks.{part}").run, bench)


if __name__ == "__main__":
    main()
