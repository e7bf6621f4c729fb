"""What the steps of an upgrade are made of."""

from collections.abc import Callable, Mapping, Sequence

import msgspec

from gossamer.table.database import Database

Step = Sequence[str | Callable[[Database], None]]  # SQL statements and functions, in order


def install_sealing(db: Database) -> None:
    db.sealing.install()


def rename_fields(
    db: Database, table: str, key: str, column: str, names: Mapping[str, str]
) -> None:
    """Renames the fields of a column that holds MessagePack maps."""
    select = f"SELECT {key}, {column} FROM {table} WHERE {column} IS NOT NULL AND {key} IN"
    keys = db.column(f"SELECT DISTINCT {key} FROM {table} WHERE {column} IS NOT NULL ORDER BY 1")
    for start in range(0, len(keys), 512):
        for row_key, stored in db.among(select, keys[start : start + 512]):
            fields = msgspec.msgpack.decode(stored)
            renamed = msgspec.msgpack.encode({names.get(k, k): v for k, v in fields.items()})
            update = f"UPDATE {table} SET {column} = ? WHERE {key} = ? AND {column} = ?"
            db.run(update, renamed, row_key, stored)
