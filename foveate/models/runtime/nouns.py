"""The names of everyday things. They tell a thing from its ground, for the detector and for the order of tokens."""

from pathlib import Path


def nouns() -> list[str]:
    """After a change to them, raise OWL-ViT's GRAPH_VERSION and fit the calibrations again."""
    lines = Path(__file__).with_suffix(".txt").read_text(encoding="utf-8").splitlines()
    return [noun for line in lines for noun in line.split(", ")]
