"""Comparing and changing whole stores."""
import contextlib
import hashlib
import shutil
import sqlite3

from support import scratch


def changed_copy(store, statement):
    copy = shutil.copy(store, scratch())
    with contextlib.closing(sqlite3.connect(copy)) as database, database:
        database.execute(statement)
    return copy


def contents(store):
    """A digest of each table."""
    with contextlib.closing(sqlite3.connect(f"file:{store}?mode=ro", uri=True)) as database:
        tables = database.execute("SELECT name FROM sqlite_schema WHERE type = 'table'").fetchall()
        return {table: hashlib.md5(repr(database.execute(f"SELECT * FROM {table}").fetchall())
                                   .encode()).hexdigest() for table, in tables}
