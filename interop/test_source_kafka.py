"""weir stream against Apache Kafka, with librdkafka as the producer."""

import json
import random
import select
import signal
import subprocess
import time
import uuid

import pytest
from confluent_kafka import Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewPartitions, NewTopic

import kafka_broker
from engines import WeirError, hudi_rs_rows
from model import assert_same


@pytest.fixture(scope="module")
def broker():
    with kafka_broker.kafka() as running:
        yield running


class Topic:
    """A new topic of three partitions, and the rows that its messages must leave."""

    def __init__(self, broker):
        self.name, self.address = str(uuid.uuid4()), broker.address
        self.client = {"bootstrap.servers": broker.address, "enable.metrics.push": False}
        self.admin = AdminClient(self.client)
        self.admin.create_topics([NewTopic(self.name, 3, 1)])[self.name].result()
        self.producer = self.new_producer({"enable.idempotence": True, "compression.type": "lz4"})
        self.rows, self.made = {}, 0

    def new_producer(self, settings):
        return Producer(self.client | settings)

    def send(self, keys, producer=None, partition=None):
        producer = self.producer if producer is None else producer
        for key in keys:
            self.made += 1
            self.rows[key] = {"id": key, "version": self.made, "note": f"é{self.made}"}
            to = key % 3 if partition is None else partition
            producer.produce(self.name, json.dumps(self.rows[key]), partition=to)
        assert producer.flush(60) == 0

    def command(self, path, *flags, address=None):
        source = ("--brokers", address or self.address, "--topic", self.name)
        return ("stream", path, *source, "--key", "id", "--json", *flags)

    def drain(self, weir, path, *flags, address=None):
        output = weir.run(*self.command(path, "--stop-at-end", *flags, address=address))
        return [json.loads(line) for line in output.splitlines()]

    def check(self, weir, path):
        weir.check(path, list(self.rows.values()))
        assert_same("hudi-rs", hudi_rs_rows(path), list(self.rows.values()))


@pytest.fixture
def topic(broker):
    return Topic(broker)


def stamps(weir, path):
    lines = weir.run("scan", path, "--meta", "--format", "jsonl").splitlines()
    return {row["id"]: row["_hoodie_commit_time"] for row in map(json.loads, lines)}


def test_kill_at_random_moments(weir, topic, path):
    """A repeated message would give its row a later commit time."""
    draw = random.Random(7)
    topic.send(range(100))
    topic.drain(weir, path)
    command = topic.command(path, "--flush-interval", "10ms")
    seen = {}
    for turn in range(1, 21):
        replicas = [
            weir.start("weir", *command, stdout=subprocess.PIPE) for _ in range(1 + turn % 2)
        ]
        try:
            topic.send(range(turn * 1000, turn * 1000 + 100))
            if turn % 4:  # the others may die while they start
                assert select.select([process.stdout for process in replicas], [], [], 60)[0]
            for first in range(100, draw.randrange(200, 1000), 50):
                topic.send(range(turn * 1000 + first, turn * 1000 + first + 50))
                topic.send(draw.sample(range(100), 10))
                time.sleep(draw.random() * 0.03)
        finally:
            for process in replicas:
                process.kill()
        for process in replicas:
            process.communicate()
            assert process.returncode == -signal.SIGKILL
        now = {key: stamp for key, stamp in stamps(weir, path).items() if key >= 100}
        assert seen.items() <= now.items()
        seen = now
    topic.drain(weir, path)
    assert seen.items() <= stamps(weir, path).items()
    topic.check(weir, path)


def test_sigterm_finishes_the_commit_in_flight(weir, topic, path):
    topic.send(range(10))
    topic.drain(weir, path)
    topic.send(range(60_000))
    timeline = path / ".hoodie" / "timeline"
    before = set(timeline.glob("*.requested"))
    command = topic.command(path, "--flush-bytes", "1MiB")
    with weir.start("weir", *command, stdout=subprocess.PIPE) as process:
        try:
            deadline = time.monotonic() + 60
            while not (begun := set(timeline.glob("*.requested")) - before):
                assert time.monotonic() < deadline
        finally:
            process.terminate()
        commits = [json.loads(line) for line in process.stdout]
    assert process.returncode == 0
    assert {file.name.partition(".")[0] for file in begun} <= {c["instant"] for c in commits}
    assert sum(c["messages"] for c in commits + topic.drain(weir, path)) == 60_000
    topic.check(weir, path)


def test_only_committed_transactions(weir, topic, path):
    producer = topic.new_producer({"transactional.id": topic.name})
    producer.init_transactions(60)
    producer.begin_transaction()
    topic.send(range(30), producer)
    producer.commit_transaction(60)
    committed = dict(topic.rows)
    producer.begin_transaction()
    topic.send(range(60), producer)
    producer.abort_transaction(60)
    producer.begin_transaction()  # left open
    topic.send(range(90), producer)
    topic.rows = committed
    assert topic.drain(weir, path)[-1]["offsets"] == [32, 32, 32]  # past both markers
    topic.check(weir, path)
    producer.abort_transaction(60)


def test_new_partitions_and_retention(weir, topic, path):
    topic.send(range(30))
    topic.drain(weir, path)
    topic.admin.create_partitions([NewPartitions(topic.name, 4)])[topic.name].result()
    while len(topic.admin.list_topics(topic.name, 60).topics[topic.name].partitions) < 4:
        time.sleep(0.1)
    topic.send(range(30, 40), topic.new_producer({}), partition=3)
    topic.drain(weir, path)
    topic.check(weir, path)

    topic.send(range(40, 70))
    for deleted in topic.admin.delete_records([TopicPartition(topic.name, 1, 15)]).values():
        deleted.result()
    with pytest.raises(WeirError, match="partition 1 must resume at 10, but runs from 15"):
        topic.drain(weir, path)


def test_sasl(weir, broker, topic, path, monkeypatch):
    topic.send(range(10))
    login = ("--sasl", "plain", "--sasl-user", kafka_broker.USER, "--verbose")
    monkeypatch.setenv("WEIR_KAFKA_PASSWORD", "wrong-secret")
    with pytest.raises(WeirError, match="SASL_AUTHENTICATION_FAILED") as failure:
        topic.drain(weir, path, *login, address=broker.sasl_address)
    assert "wrong-secret" not in str(failure.value)
    monkeypatch.setenv("WEIR_KAFKA_PASSWORD", kafka_broker.PASSWORD)
    topic.drain(weir, path, *login, address=broker.sasl_address)
    topic.check(weir, path)
