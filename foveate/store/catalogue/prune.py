"""Deleting the encodings that nothing can use: those of missing files, and of plug-ins that have since been edited."""

import json
import shutil
from collections.abc import Callable

from foveate.store.catalogue.database import Database

_UNUSED = """
layer IN (SELECT id FROM layers WHERE identity IN (SELECT value FROM json_each(:stale)))
OR NOT EXISTS (SELECT 1 FROM members m JOIN files USING (digest) WHERE m.key = substr(encodings.member, 1, 32))
"""
"""The key of a closer look, or of a fovea's objects, starts with that of its member."""


def superseded(database: Database) -> list[str]:
    """The layers that nothing can ask for again.

    One's model has been edited if its class, from the same place and with the same settings, has been used since.
    In format 1, an identity might also hold a function's address in one run. Format 2 kept proposals and patches,
    whose place the objects have taken.
    """
    families: dict[str, list[str]] = {}
    for row in database.read("SELECT identity, origin FROM layers ORDER BY used, id"):
        family = f"{row['origin']} {json.loads(row['identity'])['settings']}" if row["origin"] else row["identity"]
        families.setdefault(family, []).append(row["identity"])
    edited = [identity for versions in families.values() for identity in versions[:-1]]
    retired = database.read("SELECT identity FROM layers WHERE origin IN ('proposals', 'patches')")
    return (
        edited
        + [row["identity"] for row in retired]
        + [identity for *_, identity in families.values() if " at 0x" in identity]
    )


def prune(database: Database, confirm: Callable[[int, int], bool] | None) -> int:
    """Returns how many encodings went. `confirm` is asked first if that would be most of them."""
    stale = {"stale": json.dumps(superseded(database))}
    count = database.read(
        f"SELECT count(*) FILTER (WHERE {_UNUSED}) AS gone, count(*) AS total FROM encodings", **stale
    )[0]
    if confirm and 2 * count["gone"] > count["total"] and not confirm(count["gone"], count["total"]):
        return 0
    with database.transaction() as db:
        deleted = db.execute(f"DELETE FROM encodings WHERE {_UNUSED}", stale).rowcount
        for table in ("members", "contents"):
            db.execute(f"DELETE FROM {table} WHERE NOT EXISTS (SELECT 1 FROM files WHERE digest = {table}.digest)")
        db.execute("DELETE FROM layers WHERE identity IN (SELECT value FROM json_each(:stale))", stale)
        db.execute("UPDATE collection SET purged = revision")
    used = database.read("SELECT identity FROM layers WHERE EXISTS (SELECT 1 FROM encodings WHERE layer = id)")
    kept = {database.groups_folder(row["identity"]) for row in used}
    with database.explained(), database.lock("groups"):
        for folder in set(database.folder.glob("groups/*")) - kept:
            shutil.rmtree(folder, ignore_errors=True)
    if deleted:
        database.give_back_space()
    return deleted
