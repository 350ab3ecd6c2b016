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
from foveate.store.stages import FEW_SHARE

NEWEST, EARLIER = DEFAULTS["model"], "dinov2-siglip"
BUILT_IN = (NEWEST, EARLIER, "dinov2", "classic")
"""Best first, since an index may hold several. No other is taken from it, so that opening one runs no other code."""
SAMPLED_MEMBERS = 200
"""So many tell whether an upgrade has finished. Their keys are hashes, so the first few are a fair sample."""
_LAYERS_NAMED = "layer IN (SELECT id FROM layers WHERE json_extract(identity, '$.name') = {})"
_UPGRADED_SHARE = f"""
SELECT avg(EXISTS (SELECT 1 FROM encodings WHERE {_LAYERS_NAMED.format(":newest")} AND member = earlier.member))
FROM (
    SELECT member FROM encodings WHERE {_LAYERS_NAMED.format(":earlier")}
    AND EXISTS (SELECT 1 FROM members m JOIN files USING (digest) WHERE m.key = member) LIMIT {SAMPLED_MEMBERS}
) AS earlier
"""


def model_for(spec: Spec, database: Database) -> Model:
    """Parameters without a name go to the index's model. An upgrade keeps its settings, and so its first layer."""
    given = {} if spec is None else {"name": spec} if spec == NEWEST else spec
    if isinstance(given, Mapping) and given.get("name", NEWEST) == NEWEST and (own := _own_spec(database)):
        if "name" not in given and own["name"] != NEWEST:
            _tell_once(own["name"], database)
        if "name" not in given or own["name"] != "classic":
            given = {**own, **given}
    model: Model = resolve("model", given)
    return model


def _own_spec(database: Database) -> dict[str, Any] | None:
    """Of one model's settings, its default ones if the index has them, and else the latest."""
    layers = [row["identity"] for row in database.read("SELECT identity FROM layers ORDER BY used DESC, id DESC")]
    # An upgrade that was stopped, or that lacked its weights, must not take words away from an index that had them.
    upgraded = database.read(_UPGRADED_SHARE, newest=NEWEST, earlier=EARLIER)[0][0]
    unfinished = upgraded is not None and upgraded < 1 - FEW_SHARE
    for name in BUILT_IN[1:] if unfinished else BUILT_IN:
        if own := [layer for layer in map(json.loads, layers) if layer["name"] == name]:
            usual = identity("model", resolve("model", name)) in layers
            return {"name": name, **({} if usual else own[0]["settings"])}
    return None


def _tell_once(name: str, database: Database) -> None:
    """The receipt lies in the cache folder, since the index may be read-only."""
    if not (receipt := cache_folder() / "told" / folder_key(database.folder)).exists():
        log.warning(
            f"This index goes on with its model, {name}. {NEWEST} finds more. To upgrade, run "
            f'`foveate index FOLDER --model {NEWEST}` once, or update with model="{NEWEST}".'
        )
        with suppress(OSError):
            receipt.parent.mkdir(parents=True, exist_ok=True)
            receipt.touch()
