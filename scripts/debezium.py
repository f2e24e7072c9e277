"""Kafka Connect with Debezium's connectors, on loopback. `scripts/install debezium` provides it."""

import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import mysql_server
from kafka_broker import JAVA
from services import CACHE, LOOPBACK, installed

Settings = Mapping[str, object]

# How often a worker stores its offsets.
FLUSH_SECONDS = 3

# The settings that docs/debezium.md asks for.
DOCUMENTED = {
    "key.converter": "org.apache.kafka.connect.json.JsonConverter",
    "value.converter": "org.apache.kafka.connect.json.JsonConverter",
    "value.converter.replace.null.with.default": "false",
    "skipped.operations": "none",
}


def connector(name: str) -> dict[str, object]:
    """What all connectors share. Their topics begin with the name."""
    return {
        "name": name,
        "topic.prefix": name,
        "topic.creation.default.partitions": 3,
        "topic.creation.default.replication.factor": 1,
        "poll.interval.ms": 50,
        "database.hostname": LOOPBACK,
    }


def postgres_connector(name: str, url: str) -> dict[str, object]:
    server = urlsplit(url)
    return connector(name) | {
        "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
        "database.port": server.port,
        "database.user": server.username,
        "database.password": server.password,
        "database.dbname": server.path.lstrip("/"),
        "plugin.name": "pgoutput",
        "slot.name": name,
        "publication.name": name,
    }


def mysql_connector(name: str, port: int, home: Path) -> dict[str, object]:
    return connector(name) | {
        "connector.class": "io.debezium.connector.mysql.MySqlConnector",
        "database.port": port,
        "database.user": mysql_server.USER,
        "database.password": "",
        "database.server.id": 7,
        "include.schema.changes": "false",
        "schema.history.internal": "io.debezium.storage.file.history.FileSchemaHistory",
        "schema.history.internal.file.filename": home / f"{name}.history",
    }


def write_properties(path: Path, settings: Settings) -> Path:
    path.write_text("".join(f"{name}={value}\n" for name, value in settings.items()))
    return path


@contextmanager
def connect(home: Path, broker: str, connectors: Sequence[Settings]) -> Iterator[None]:
    """Run a worker, and kill it at the end. The next one in this home resumes at its offsets."""
    worker = {
        "bootstrap.servers": broker,
        "listeners": f"http://{LOOPBACK}:0",
        "plugin.discovery": "service_load",
        "key.converter": "org.apache.kafka.connect.json.JsonConverter",
        "value.converter": "org.apache.kafka.connect.json.JsonConverter",
        "offset.storage.file.filename": home / "offsets",
        "offset.flush.interval.ms": FLUSH_SECONDS * 1000,
        "producer.enable.metrics.push": "false",
    }
    files = [write_properties(home / "worker.properties", worker)]
    files += [write_properties(home / f"{each['name']}.properties", each) for each in connectors]
    jars = installed(CACHE / "debezium", "debezium") + "/*"
    logging = "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"
    main = "org.apache.kafka.connect.cli.ConnectStandalone"
    with subprocess.Popen([*JAVA, logging, "-cp", jars, main, *files], cwd=home) as process:
        try:
            yield
        finally:
            process.kill()
