"""Writes what real Debezium sends for some hard cases to source/kafka/testdata.

Usage: PYTHONPATH=scripts python interop/capture_debezium.py
"""

import gzip
import json
import tempfile
import threading
import time
from pathlib import Path

import psycopg
import pymysql
from confluent_kafka import Consumer, TopicPartition

import debezium
import kafka_broker
import mysql_server
import postgres
from services import LOOPBACK

OUTPUT = Path(__file__).resolve().parent.parent / "source/kafka/testdata/debezium.jsonl.gz"

# A value of each array type. Enough of them are stored out of line.
ELEMENTS = {
    "float8": "1.5",
    "float4": "1.5",
    "int2": "1",
    "int4": "1",
    "int8": "1",
    "numeric": "1.5",
    "numeric(6,2)": "1.5",
    "timestamptz": "'2024-01-01Z'",
    "timestamp": "'2024-01-01'",
    "date": "'2024-01-01'",
    "time": "'13:05'",
    "bool": "true",
    "text": "'a'",
    "jsonb": "'1'",
    "uuid": "'00000000-0000-0000-0000-000000000001'",
}

POSTGRES_TABLES = """
CREATE TABLE ready (id int PRIMARY KEY); INSERT INTO ready VALUES (0);
CREATE TABLE waited (id int PRIMARY KEY, note text); INSERT INTO waited VALUES (1, 'old');
CREATE TABLE shifted (id int PRIMARY KEY DEFERRABLE, note text);
ALTER TABLE shifted REPLICA IDENTITY FULL; INSERT INTO shifted VALUES (1, 'a'), (2, 'b');
CREATE TABLE moved (id int PRIMARY KEY, note text);
ALTER TABLE moved REPLICA IDENTITY FULL; INSERT INTO moved VALUES (1, 'a'), (5, 'b');
CREATE TABLE coded (id int PRIMARY KEY, code int NOT NULL, at timestamptz NOT NULL DEFAULT now(),
  kind text NOT NULL DEFAULT 'plain', price numeric(6,2) NOT NULL, amount numeric NOT NULL);
CREATE TABLE defaults (id int PRIMARY KEY, status text DEFAULT 'new', at timestamptz DEFAULT now());
INSERT INTO defaults VALUES (1, 'new', NULL);
CREATE TABLE times (id int PRIMARY KEY, day date, ms timestamp(3), us timestamp, zoned timestamptz);
INSERT INTO times VALUES (1, 'infinity', 'infinity', 'infinity', 'infinity'),
  (2, '-infinity', '-infinity', '-infinity', '-infinity');
CREATE TABLE prices (id int PRIMARY KEY, price numeric(6,2)); INSERT INTO prices VALUES (1, 1.25);
"""

POSTGRES_CHANGES = """
UPDATE shifted SET id = id + 1;
UPDATE moved SET id = 2 WHERE id = 1; UPDATE moved SET note = 'c';
UPDATE moved SET id = 3 WHERE id = 2;
INSERT INTO coded VALUES (1, 0, '2024-01-01Z', 'odd', 1, 1), (2, 7, '2024-01-01Z', 'odd', 1, 1);
DELETE FROM coded WHERE id = 2;
INSERT INTO defaults VALUES (2, 'new', NULL), (3, NULL, NULL);
INSERT INTO times SELECT id + 2, day, ms, us, zoned FROM times;
ALTER TABLE prices ALTER price TYPE numeric(8,4); INSERT INTO prices VALUES (2, 1.2345);
"""

MYSQL_TABLES = """
CREATE DATABASE shop; USE shop;
CREATE TABLE ready (id int PRIMARY KEY); INSERT INTO ready VALUES (0);
CREATE TABLE compressed (id int PRIMARY KEY, note varchar(200))
"""

MYSQL_CHANGES = """
BEGIN;
INSERT INTO compressed VALUES (1, repeat('a', 200)), (2, repeat('a', 200)), (3, repeat('a', 200));
UPDATE compressed SET note = 'one' WHERE id = 1; UPDATE compressed SET note = 'two' WHERE id = 2;
DELETE FROM compressed WHERE id = 3;
COMMIT;
INSERT INTO ready VALUES (1)
"""


def array_table(name: str, identity: str) -> str:
    columns = [f"{kind.replace('(6,2)', '_scaled')}s" for kind in ELEMENTS]
    typed = ", ".join(f"{column} {kind}[]" for column, kind in zip(columns, ELEMENTS, strict=True))
    external = ", ".join(f"ALTER {column} SET STORAGE EXTERNAL" for column in columns)
    values = ", ".join(f"array_fill({one}::{kind}, '{{2100}}')" for kind, one in ELEMENTS.items())
    return f"""
        CREATE TABLE {name} (id int PRIMARY KEY, n int, {typed});
        ALTER TABLE {name} REPLICA IDENTITY {identity}, {external};
        INSERT INTO {name} VALUES (1, 1, {values});"""


def insert_behind_a_delete(url: str) -> None:
    """The insert is logged first, and then waits for the delete's commit."""
    with psycopg.connect(url) as first, psycopg.connect(url, autocommit=True) as second:
        first.execute("UPDATE waited SET note = 'locked'")
        insert = threading.Thread(
            target=second.execute, args=["INSERT INTO waited VALUES (1, 'new')"]
        )
        insert.start()
        time.sleep(1)
        first.execute("DELETE FROM waited")
        first.commit()
        insert.join()


def messages(broker: str, suffix: str = "") -> list[dict[str, object]]:
    """Reads the topics whose names end so."""
    settings = {"bootstrap.servers": broker, "group.id": "capture", "enable.partition.eof": True}
    consumer = Consumer(settings | {"enable.metrics.push": False, "enable.auto.commit": False})
    found: list[dict[str, object]] = []
    for topic in sorted(consumer.list_topics(timeout=60).topics):
        if not topic.endswith(suffix) or topic.startswith("_"):
            continue
        consumer.assign([TopicPartition(topic, 0, 0)])
        while (message := consumer.poll(60)) is not None and message.error() is None:
            headers = list(dict(message.headers() or []))
            key, value = ((text or b"").decode() for text in (message.key(), message.value()))
            found.append({"topic": topic, "key": key, "value": value, "headers": headers})
    consumer.close()
    return found


def await_ready(broker: str, count: int) -> None:
    deadline = time.monotonic() + 300
    while len(messages(broker, ".ready")) < count:
        if time.monotonic() > deadline:
            raise TimeoutError("Debezium did not catch up")
        time.sleep(2)


def capture(home: Path, broker: str, url: str, port: int) -> None:
    one_partition = {"topic.creation.default.partitions": 1}
    connectors = [
        debezium.postgres_connector("postgres", url) | debezium.DOCUMENTED,
        debezium.postgres_connector("plain", url) | {"table.include.list": ".*defaults,.*ready"},
        debezium.mysql_connector("mysql", port, home) | debezium.DOCUMENTED,
    ]
    pg = psycopg.connect(url, autocommit=True)
    my = pymysql.connect(host=LOOPBACK, port=port, user=mysql_server.USER, autocommit=True).cursor()
    pg.execute(POSTGRES_TABLES + array_table("arrays", "DEFAULT") + array_table("whole", "FULL"))
    for statement in MYSQL_TABLES.split(";"):
        my.execute(statement)
    with debezium.connect(home, broker, [each | one_partition for each in connectors]):
        await_ready(broker, len(connectors))
        insert_behind_a_delete(url)
        pg.execute(POSTGRES_CHANGES + "UPDATE arrays SET n = 2; UPDATE whole SET n = 2")
        pg.execute("INSERT INTO ready VALUES (1)")
        for statement in MYSQL_CHANGES.split(";"):
            my.execute(statement)
        await_ready(broker, 2 * len(connectors))
    lines = [
        json.dumps(each) for each in messages(broker) if not str(each["topic"]).endswith("ready")
    ]
    OUTPUT.parent.mkdir(exist_ok=True)
    OUTPUT.write_bytes(gzip.compress("\n".join(lines).encode(), mtime=0))


if __name__ == "__main__":
    with (
        tempfile.TemporaryDirectory(prefix="weir-connect-") as scratch,
        kafka_broker.kafka() as kafka,
        postgres.postgres() as postgres_url,
        mysql_server.mysql() as mysql_port,
    ):
        capture(Path(scratch), kafka.address, postgres_url, mysql_port)
