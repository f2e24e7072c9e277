"""A throwaway PostgreSQL on loopback, from the system or from `scripts/install postgres`.

Run as a program, it serves until standard input closes, after printing its URL
as one line of JSON.
"""

import json
import os
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from services import CACHE, LOOPBACK, installed


def programs() -> Path:
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    initdb = debian[-1] if debian else CACHE / "postgres" / "bin" / "initdb"
    return Path(installed(initdb, "postgres")).parent


@contextmanager
def postgres() -> Iterator[str]:
    """Start a server on a free port, and give the URL of its superuser."""
    with socket.create_server((LOOPBACK, 0)) as probe:
        port = probe.getsockname()[1]
    password = secrets.token_hex(12)
    user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root
    with tempfile.TemporaryDirectory(prefix="weir-postgres-") as home:

        def run(program: str, *args: str) -> None:
            command = [str(programs() / program), "--pgdata=data", *args]
            environment = {"PATH": os.defpath}
            subprocess.run(
                command, cwd=home, env=environment, user=user, stdout=subprocess.DEVNULL, check=True
            )

        Path(home, "password").write_text(password)
        if user:
            shutil.chown(home, user)
            shutil.chown(Path(home, "password"), user)
        login = ["--username=weir", "--pwfile=password", "--auth=scram-sha-256"]
        run("initdb", *login, "--encoding=UTF8", "--locale=C", "--no-sync")
        options = f"-h {LOOPBACK} -p {port} -k '' -c fsync=off -c wal_level=logical"
        run("pg_ctl", "start", "--log=log", "--options", options)
        try:
            yield f"postgres://weir:{password}@{LOOPBACK}:{port}/postgres?sslmode=disable"
        finally:
            run("pg_ctl", "stop", "--mode=immediate")


if __name__ == "__main__":
    with postgres() as url:
        print(json.dumps({"URL": url}), flush=True)
        sys.stdin.read()
