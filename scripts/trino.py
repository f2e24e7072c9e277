"""Trino on loopback, with the catalogs "iceberg" and "hudi", which find local tables in Glue."""

import json
import os
import tempfile
import time
import urllib.request
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from catalogs import DIRECT, serve
from services import ACCESS_KEY, CACHE, LOOPBACK, SECRET_KEY, free_port, installed

HOME = CACHE / "trino" / "trino-server-476"


class TrinoError(Exception):
    """A query failed."""


@dataclass(frozen=True)
class Trino:
    endpoint: str

    def query(self, sql: str) -> list[dict[str, Any]]:
        headers = {"X-Trino-User": "test"}
        request = urllib.request.Request(f"{self.endpoint}/v1/statement", sql.encode(), headers)
        rows = []
        while True:
            with DIRECT.open(request, timeout=120) as reply:
                page = json.load(reply)
            if "error" in page:
                raise TrinoError(page["error"]["message"])
            names = [column["name"] for column in page.get("columns", [])]
            rows += [dict(zip(names, row, strict=True)) for row in page.get("data", [])]
            if "nextUri" not in page:
                return rows
            request = urllib.request.Request(page["nextUri"], headers=headers)

    def wait_until_ready(self) -> None:
        deadline = time.monotonic() + 300
        while True:
            try:
                self.query("SELECT count(*) FROM system.runtime.nodes")
                return
            except (OSError, TrinoError):
                if time.monotonic() > deadline:
                    raise
                time.sleep(1)


def write_properties(path: Path, values: Mapping[str, str]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{name}={value}\n" for name, value in values.items()))


def configure(etc: Path, port: int, glue: str) -> None:
    write_properties(
        etc / "config.properties",
        {
            "node.environment": "test",
            "node.bind-ip": LOOPBACK,
            "node.internal-address": LOOPBACK,
            "http-server.http.port": str(port),
            "http-server.log.enabled": "false",
            "discovery.uri": f"http://{LOOPBACK}:{port}",
            "plugin.dir": installed(HOME / "plugin", "trino"),
            "catalog.config-dir": str(etc / "catalog"),
            "web-ui.enabled": "false",
        },
    )
    common = {
        "fs.hadoop.enabled": "true",
        "hive.metastore.glue.endpoint-url": glue,
        "hive.metastore.glue.region": "us-east-1",
        "hive.metastore.glue.aws-access-key": ACCESS_KEY,
        "hive.metastore.glue.aws-secret-key": SECRET_KEY,
        "hive.metastore.glue.partitions-segments": "1",
    }
    iceberg = {"connector.name": "iceberg", "iceberg.catalog.type": "glue"}
    hudi = {"connector.name": "hudi", "hive.metastore": "glue"}
    write_properties(etc / "catalog" / "iceberg.properties", iceberg | common)
    write_properties(etc / "catalog" / "hudi.properties", hudi | common)


@contextmanager
def trino(glue: str) -> Iterator[Trino]:
    """Trino 476 needs Java 24 or later, which the variable TRINO_JAVA names."""
    port = free_port()
    with tempfile.TemporaryDirectory(prefix="weir-trino-") as etc:
        configure(Path(etc), port, glue)
        command = [
            os.environ.get("TRINO_JAVA", "java"),
            *("-Xmx2g", "-XX:TieredStopAtLevel=1", "-Djdk.attach.allowAttachSelf=true"),
            *("-Daws.disableEc2Metadata=true", "-Dcom.amazonaws.sdk.disableEc2Metadata=true"),
            f"-Dconfig={etc}/config.properties",
            *("-cp", f"{HOME}/lib/*", "io.trino.server.TrinoServer"),
        ]
        with serve(command, port, seconds=300) as endpoint:
            server = Trino(endpoint)
            server.wait_until_ready()
            yield server
