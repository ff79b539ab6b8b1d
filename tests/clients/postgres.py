"""A PostgreSQL server for one test."""

import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path


def run(program, *arguments):
    """Debian keeps the programs out of PATH, and they refuse to run as root."""
    found = shutil.which(program) or max(Path("/usr/lib/postgresql").glob(f"*/bin/{program}"), default=None)
    assert found, "install PostgreSQL"
    user = "nobody" if os.geteuid() == 0 else None
    subprocess.run([found, *arguments], user=user, cwd="/", stdout=subprocess.DEVNULL, check=True)


@contextmanager
def running_postgres(user, password):
    """Yields the address of a server that, like the official image, has a database named after its user."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:
        home, data = Path(folder), f"{folder}/data"
        home.chmod(0o777)
        (home / "password").write_text(password)
        access = ["--auth-host=scram-sha-256", "--auth-local=trust", "--pwfile", home / "password"]
        run("initdb", data, "--no-sync", "--no-locale", "--encoding=UTF8", "--username", user, *access)
        run("pg_ctl", "start", "-D", data, "-l", home / "log", "-o", f"-h 127.0.0.1 -p {port} -k {folder}")
        try:
            run("createdb", "--host", folder, "--port", str(port), "--username", user, user)
            yield f"127.0.0.1:{port}"
        finally:
            run("pg_ctl", "stop", "-D", data, "--mode", "immediate")
