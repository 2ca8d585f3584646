"""Migrate copies of a project, each in a process that is killed later than the one before.

python -m tests.released.dying PROJECT FOLDER
"""

import itertools
import os
import shutil
import signal
import sqlite3
import sys
from pathlib import Path

from ldd_mcp.project import find_project
from ldd_mcp.store.store import Store

_KILLS = 12


def migrate(root, last=None):
    """Gives the number of statements. The process is killed just before statement `last`."""
    connect, counter = sqlite3.connect, itertools.count()

    def before(_):
        if next(counter) == last:
            os.kill(os.getpid(), signal.SIGKILL)

    def traced(*args, **kwargs):
        db = connect(*args, **kwargs)
        # Uncommitted pages then reach the disk.
        db.execute("PRAGMA cache_size = 1")
        db.set_trace_callback(before)
        return db

    sqlite3.connect = traced
    try:
        with Store(find_project(root)).read():
            return next(counter)
    finally:
        sqlite3.connect = connect


def main(project, folder):
    statements = migrate(shutil.copytree(project, folder.with_name("counted")))
    # The last statements are those around the commit.
    points = {*range(0, statements, statements // _KILLS), *range(statements - 10, statements)}
    for last in points:
        root = shutil.copytree(project, folder / str(last))
        if not os.fork():
            migrate(root, last)
            os._exit(0)
        os.wait()


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
