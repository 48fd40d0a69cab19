"""The schema's versions. `schema/NNN_*.sql` take a store from version NNN − 1 to NNN."""

from collections.abc import Mapping
from importlib import resources

from otel_cpt.errors import StoreError
from otel_cpt.store.database import Cursor, set_setting, setting


def scripts() -> dict[int, str]:
    files = resources.files(__package__).joinpath("schema").iterdir()
    by_version: dict[int, str] = {}
    # Within a version the ledger comes first, because other tables and views may read it.
    for file in sorted(files, key=lambda file: ("_ledger" not in file.name, file.name)):
        version = int(file.name[:3])
        by_version[version] = by_version.get(version, "") + file.read_text("utf-8") + "\n;\n"
    return by_version


def migrate(cursor: Cursor, steps: Mapping[int, str]) -> int:
    """Bring the store up to date, within the caller's transaction. Returns the version it had; 0 if new."""
    exists = cursor.execute("SELECT 1 FROM duckdb_tables() WHERE table_name = 'settings'").fetchone()
    found = int(setting(cursor, "schema_version") or 0) if exists else 0
    if found > max(steps):
        raise StoreError(
            f"the store has schema version {found}, and this otel-cpt knows up to {max(steps)}: "
            "a newer version wrote it, so upgrade otel-cpt"
        )
    for version in range(found + 1, max(steps) + 1):
        cursor.execute(steps[version])
        set_setting(cursor, "schema_version", version)
    return found
