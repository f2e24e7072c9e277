"""weir stream behind real Debezium, in Kafka Connect. Each table must equal its database's."""

import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from decimal import Decimal

import psycopg
import pymysql
import pytest

import debezium
import kafka_broker
import mysql_server
import postgres
from capture_debezium import insert_behind_a_delete
from engines import WeirError, hudi_rs_rows
from model import assert_same
from services import LOOPBACK

KEYS = 40  # few, so that transactions wait for one another
MARKER = 1_000_000  # the first key of the rows that show how far a table has come
CLASHES = (
    psycopg.errors.DeadlockDetected,
    psycopg.errors.UniqueViolation,
    pymysql.err.IntegrityError,
    pymysql.err.OperationalError,  # a deadlock
)


class Database:
    """A server with a table `accounts`, and the Weir table that follows it."""

    def __init__(self, connect, topic, path, weir, broker):
        self.connect, self.topic, self.path = connect, topic, path
        self.weir, self.broker = weir, broker
        self.markers = 0

    def execute(self, *statements):
        with self.connect() as connection:
            cursor = connection.cursor()
            for statement in statements:
                cursor.execute(statement)
            connection.commit()

    def rows(self):
        with self.connect() as connection:
            cursor = connection.cursor()
            cursor.execute("SELECT * FROM accounts")
            names = [column[0] for column in cursor.description]
            return [dict(zip(names, row, strict=True)) for row in cursor.fetchall()]

    def stream(self, topic, path):
        source = ("--brokers", self.broker, "--topic", topic, "--format", "debezium")
        # Small batches cut the transactions at many places.
        flags = ("--trust-defaults", "--stop-at-end", "--flush-bytes", "16KiB")
        self.weir.run("stream", path, *source, *flags)

    def catch_up(self):
        """Stream until the table has rows written now, in every partition of the topic."""
        first = MARKER + self.markers
        self.markers += 12
        keys = range(first, MARKER + self.markers)
        self.execute(*(f"INSERT INTO accounts (id, version) VALUES ({key}, 0)" for key in keys))
        deadline = time.monotonic() + 180
        while True:
            try:
                self.stream(self.topic, self.path)
                if set(keys) <= {row["id"] for row in self.weir.rows(self.path)}:
                    return
            except WeirError:
                if self.path.exists() or time.monotonic() > deadline:  # else no topic yet
                    raise
            assert time.monotonic() < deadline
            time.sleep(0.5)

    def churn(self, seed, stop):
        draw = random.Random(seed)
        with self.connect() as connection:
            cursor = connection.cursor()
            while not stop.wait(0.01):
                try:
                    for _ in range(draw.randint(1, 6)):
                        cursor.execute(change(draw))
                    connection.commit()
                except CLASHES:
                    connection.rollback()


def change(draw):
    key, version = draw.randrange(KEYS), draw.randrange(10**9)
    status = draw.choice(["NULL", "'new'", "'paid'"])
    # PostgreSQL stores so long a text apart, and leaves it out of the updates that keep it.
    note = draw.randbytes(draw.choice([2, 2, 3000])).hex()
    values = f"{key}, {version}, {version % 1000}.25, {status}, '{note}'"
    insert = f"INSERT INTO accounts (id, version, price, status, note) VALUES ({values})"
    return draw.choice(
        [
            insert,
            f"UPDATE accounts SET version = {version}, status = {status} WHERE id = {key}",
            f"UPDATE accounts SET version = {version} WHERE id BETWEEN {key} AND {key + 3}",
            f"UPDATE accounts SET note = '{note}' WHERE id = {key}",
            f"UPDATE accounts SET id = {draw.randrange(KEYS)}, note = 'moved' WHERE id = {key}",
            f"DELETE FROM accounts WHERE id = {key}",
        ]
    )


@contextmanager
def churning(databases, seed):
    stop = threading.Event()
    with ThreadPoolExecutor(3 * len(databases)) as pool:
        jobs = [pool.submit(each.churn, seed + i, stop) for each in databases for i in range(3)]
        try:
            yield
        finally:
            stop.set()
    for job in jobs:
        job.result()


ACCOUNTS = """CREATE TABLE accounts (id int PRIMARY KEY, version bigint NOT NULL,
    price decimal(6, 2), status varchar(10) DEFAULT 'new', note text)"""


@pytest.fixture(scope="module")
def databases(weir, tmp_path_factory):
    """Both databases, after a snapshot, schema changes and a killed connector, all under load."""
    home = tmp_path_factory.mktemp("debezium")
    with kafka_broker.kafka() as kafka, postgres.postgres() as url, mysql_server.mysql() as port:

        def to_mysql(database="shop"):
            login = {"host": LOOPBACK, "port": port, "user": mysql_server.USER}
            return pymysql.connect(**login, database=database)

        def follow(connect, topic):
            return Database(connect, topic, home / topic.partition(".")[0], weir, kafka.address)

        with to_mysql(None) as connection:
            connection.cursor().execute("CREATE DATABASE shop")
        pg = follow(lambda: psycopg.connect(url), "pg.public.accounts")
        my = follow(to_mysql, "my.shop.accounts")
        both = [pg, my]
        pg.execute(ACCOUNTS, "CREATE TABLE waited (id int PRIMARY KEY, note text)")
        pg.execute("INSERT INTO waited VALUES (1, 'old')")
        my.execute(ACCOUNTS)
        connectors = [
            debezium.postgres_connector("pg", url) | debezium.DOCUMENTED,
            debezium.mysql_connector("my", port, home) | debezium.DOCUMENTED,
        ]

        with churning(both, seed=100), debezium.connect(home, kafka.address, connectors):
            for each in both:
                each.catch_up()
            insert_behind_a_delete(url)
            pg.execute("ALTER TABLE accounts ALTER price TYPE decimal(10, 4)")
            my.execute("ALTER TABLE accounts MODIFY price decimal(10, 4)")
            for each in both:
                each.execute("ALTER TABLE accounts ADD born date")
                each.execute(
                    "UPDATE accounts SET price = 0.1234, born = '2001-02-03' WHERE id > 30"
                )
            time.sleep(debezium.FLUSH_SECONDS + 1)  # so that the restart takes no new snapshot
            for each in both:
                each.catch_up()
        # The killed worker had not stored its last offsets, so this one sends events again.
        with debezium.connect(home, kafka.address, connectors):
            with churning(both, seed=200):
                for each in both:
                    each.catch_up()
            for each in both:
                each.catch_up()
        yield {"postgres": pg, "mysql": my}


def without_positions(rows):
    return [{name: row[name] for name in row if name != "_source_position"} for row in rows]


@pytest.mark.parametrize("name", ["postgres", "mysql"])
def test_table_equals_the_database(weir, databases, name, path):
    database = databases[name]
    want = database.rows()
    assert Decimal("0.1234") in [row["price"] for row in want]
    database.stream(database.topic, path)  # the whole topic again, cut into other commits
    for table in (database.path, path):
        assert_same("Weir", without_positions(weir.rows(table)), want)
        assert_same("hudi-rs", without_positions(hudi_rs_rows(table)), want)
        weir.run("verify", table)


def test_insert_that_waited_for_a_delete(weir, databases, path):
    databases["postgres"].stream("pg.public.waited", path)
    assert without_positions(weir.rows(path)) == [{"id": 1, "note": "new"}]
