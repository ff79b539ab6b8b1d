"""A PostgreSQL server with its default settings, durable commits included."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from .bench import require
from .processes import HOST, free_port


@dataclass(frozen=True)
class Database:
    url: str

    def number(self, query: str) -> int:
        return int(run("psql", "--no-psqlrc", "--tuples-only", "--command", query, self.url))


def run(program: str, *arguments: str) -> str:
    """Debian keeps the programs out of PATH, and they refuse to run as root."""
    found = shutil.which(program) or max(Path("/usr/lib/postgresql").glob(f"*/bin/{program}"), default=None)
    require(found, "install PostgreSQL")
    user = "nobody" if os.geteuid() == 0 else None
    return subprocess.run(
        [str(found), *arguments], user=user, cwd="/", stdout=subprocess.PIPE, text=True, check=True
    ).stdout


@contextmanager
def postgres() -> Iterator[Database]:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o777)
        data, port = f"{folder}/data", free_port()
        run("initdb", data, "--no-locale", "--encoding=UTF8", "--auth=trust", "--username=ragsplice")
        run("pg_ctl", "start", "-D", data, "-l", f"{folder}/log", "-o", f"-h {HOST} -p {port} -k {folder}")
        try:
            yield Database(f"postgres://ragsplice@{HOST}:{port}/postgres")
        finally:
            run("pg_ctl", "stop", "-D", data, "--mode", "immediate")
