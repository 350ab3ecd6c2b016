"""Reading a dataset, whichever kind it is."""

from collections import Counter
from pathlib import Path

from foveate.core.errors import InputError
from foveate.formats.labels.annotations import Annotations, Images
from foveate.formats.labels.coco import read_coco
from foveate.formats.labels.table import read_labelled
from foveate.formats.labels.yolo import read_yolo
from foveate.formats.spelling import folded

READERS = {".json": read_coco, ".yaml": read_yolo, ".yml": read_yolo}
READERS |= dict.fromkeys((".csv", ".tsv", ".txt"), read_labelled)


def read_dataset(source: Path, images: Images) -> Annotations:
    file = dataset_file(source)
    if not (read := READERS[file.suffix.lower()](file, images)).items:
        raise InputError(f"no box of {file} fits an image in {images.folder}. {' '.join(read.unmatched[:1])}".strip())
    for name, count in Counter(map(folded, read.listed)).most_common(1):
        if count > 1:
            raise InputError(f"{file} has {count} classes named {name!r}. Give each a name of its own")
    return read


def dataset_file(source: Path) -> Path:
    """A dataset's folder stands for its `data.yaml`, or its one COCO file."""
    if not source.exists():
        raise InputError(f"there is no file {source}")
    files = [source]
    if source.is_dir():
        files = list(source.glob("data.y*ml")) or [*source.glob("annotations/*.json"), *source.glob("*.json")]
    if len(files) != 1 or files[0].suffix.lower() not in READERS:
        raise InputError(f"cannot tell what dataset {source} is. Name a COCO .json, a YOLO data.yaml, or a .csv")
    return files[0]
