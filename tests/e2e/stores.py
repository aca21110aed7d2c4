"""Comparing whole stores."""
import contextlib
import hashlib
import sqlite3


def contents(store):
    """A digest of each table."""
    with contextlib.closing(sqlite3.connect(f"file:{store}?mode=ro", uri=True)) as database:
        tables = database.execute("SELECT name FROM sqlite_schema WHERE type = 'table'").fetchall()
        return {table: hashlib.md5(repr(database.execute(f"SELECT * FROM {table}").fetchall())
                                   .encode()).hexdigest() for table, in tables}
