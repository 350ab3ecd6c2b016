"""Which model a collection has when the user names none: the one that its index has, or else the default."""

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from foveate.core.logs import log
from foveate.core.model import Model
from foveate.core.places import cache_folder, folder_key
from foveate.plugins.identity import identity
from foveate.plugins.registry import DEFAULTS, Spec, resolve
from foveate.store.catalogue.database import Database

BUILT_IN = (DEFAULTS["model"], "dinov2-siglip", "dinov2", "classic")
"""Best first, since an index may hold several. No other is taken from it, so that opening one runs no other code."""


def model_for(spec: Spec, database: Database) -> Model:
    """Parameters without a name go to the index's model."""
    given = {} if spec is None else spec
    if isinstance(given, Mapping) and "name" not in given and (own := _own_spec(database)):
        given = {**own, **given}
        if own["name"] != DEFAULTS["model"]:
            _tell_once(own["name"], database)
    model: Model = resolve("model", given)
    return model


def _own_spec(database: Database) -> dict[str, Any] | None:
    """Of one model's settings, its default ones if the index has them, and else the latest."""
    layers = [row["identity"] for row in database.read("SELECT identity FROM layers ORDER BY used DESC, id DESC")]
    for name in BUILT_IN:
        if own := [layer for layer in map(json.loads, layers) if layer["name"] == name]:
            usual = identity("model", resolve("model", name)) in layers
            return {"name": name, **({} if usual else own[0]["settings"])}
    return None


def _tell_once(name: str, database: Database) -> None:
    """The receipt lies in the cache folder, since the index may be read-only."""
    if not (receipt := cache_folder() / "told" / folder_key(database.folder)).exists():
        log.warning(
            f"This index goes on with its model, {name}. {DEFAULTS['model']} finds more. To upgrade, run "
            f'`foveate index FOLDER --model {DEFAULTS["model"]}` once, or update with model="{DEFAULTS["model"]}".'
        )
        with suppress(OSError):
            receipt.parent.mkdir(parents=True, exist_ok=True)
            receipt.touch()
