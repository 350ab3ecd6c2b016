"""Deleting the encodings that nothing can use: those of missing files, and of plug-ins that have since been edited."""

import json
import re
import shutil
from collections.abc import Callable

from foveate.store.database import Database

_UNUSED = """
layer IN (SELECT id FROM layers WHERE identity IN (SELECT value FROM json_each(:stale)))
OR NOT EXISTS (SELECT 1 FROM members m JOIN files USING (digest) WHERE m.key = encodings.member)
"""


def superseded(database: Database) -> list[str]:
    """The layers whose model has been used since with the same settings, but with other code or another version."""
    families: dict[str, list[str]] = {}
    for row in database.read("SELECT identity FROM layers ORDER BY used, id"):
        described = json.loads(row["identity"])
        # A hash of code follows an @. Format 1 held a function's address instead.
        settings = re.sub(r"@[0-9a-f]{16}| at 0x\w+", "", json.dumps([described["name"], described["settings"]]))
        families.setdefault(settings, []).append(row["identity"])
    return [identity for versions in families.values() for identity in versions[:-1]]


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
        with database.connection() as db:
            db.execute("VACUUM")
    return deleted
