"""Comparing and changing whole stores."""
import contextlib
import hashlib
import shutil
import sqlite3

from support import scratch


def changed_copy(store, statement, *values):
    copy = shutil.copy(store, scratch())
    with contextlib.closing(sqlite3.connect(copy)) as database, database:
        database.execute(statement, values)
    return copy


def query(store, statement):
    """By Python's own SQLite, without the extension."""
    with contextlib.closing(sqlite3.connect(f"file:{store}?mode=ro", uri=True)) as database:
        return database.execute(statement).fetchall()


def contents(store):
    """A digest of each table."""
    return {table: hashlib.md5(repr(query(store, f"SELECT * FROM {table}")).encode()).hexdigest()
            for table, in query(store, "SELECT name FROM sqlite_schema WHERE type = 'table'")}
