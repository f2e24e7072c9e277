"""A throwaway MySQL on loopback. `scripts/install mysql` provides it."""

import getpass
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

from kafka_broker import free_ports, wait_for_port
from services import CACHE, LOOPBACK, installed

USER = "root"  # it has no password


@contextmanager
def mysql() -> Iterator[int]:
    """Start a server whose binary log compresses transactions, and give its port."""
    [port] = free_ports(1)
    with tempfile.TemporaryDirectory(prefix="weir-mysql-") as home:
        command = [
            installed(CACHE / "mysql" / "bin" / "mysqld", "mysql"),
            "--no-defaults",
            f"--user={getpass.getuser()}",
            f"--datadir={home}/data",
            f"--log-error={home}/log",
            "--performance-schema=OFF",
            "--innodb-flush-log-at-trx-commit=0",
            "--innodb-doublewrite=OFF",
            "--sync-binlog=0",
        ]
        subprocess.run([*command, "--initialize-insecure"], check=True)
        serving = [
            f"--bind-address={LOOPBACK}",
            f"--port={port}",
            f"--socket={home}/socket",
            "--mysqlx=OFF",
            "--default-time-zone=+00:00",
            "--binlog-transaction-compression=ON",
        ]
        with subprocess.Popen([*command, *serving]) as server:
            try:
                wait_for_port(server, port)
                yield port
            finally:
                server.kill()  # its data is thrown away
