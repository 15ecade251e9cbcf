"""A throw-away PostgreSQL server. tests/postgres does the work."""

import itertools
import subprocess
from pathlib import Path

SCRIPT = Path(__file__).resolve().parents[2] / "postgres"


def script(*arguments):
    done = subprocess.run([SCRIPT, *arguments], stdout=subprocess.PIPE, text=True, check=True)
    return done.stdout.strip()


class Postgres:
    def __init__(self, replica_of=None, **settings):
        lines = [f"{name} = {value}" for name, value in settings.items()]
        command = ["replica", replica_of.folder] if replica_of else ["create", *lines]
        self.folder = script(*command)
        self.running = True
        self._numbers = itertools.count()

    def create_database(self, options="", **settings):
        """Returns the URL of a new, empty database, whose sessions start with the settings."""
        name = f"test{next(self._numbers)}"
        self.sql(f"CREATE DATABASE {name} {options}")
        for setting, value in settings.items():
            self.sql(f"ALTER DATABASE {name} SET {setting} = {value}")
        return script("url", self.folder, name)

    def sql(self, statement, url=None):
        """Runs a statement, in the database of that URL if one is given. Returns its rows."""
        name = url.partition("?")[0].rpartition("/")[2] if url else ""
        return script("sql", self.folder, statement, name)

    def start(self):
        script("start", self.folder)
        self.running = True

    def stop(self, crash=False):
        script("crash" if crash else "stop", self.folder)
        self.running = False

    def promote(self):
        script("promote", self.folder)

    def close(self):
        script("destroy", self.folder)
