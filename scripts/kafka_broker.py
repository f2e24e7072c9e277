"""One Apache Kafka node on loopback. `scripts/install kafka` provides its jars."""

import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from services import CACHE, LOOPBACK, installed

USER, PASSWORD = "weir", "test-password-123"
CLUSTER_ID = "d2Vpci10ZXN0LWthZmthMQ"
# The topics are tiny, so the optimising compiler costs more than it saves.
JAVA = ["java", "-Xmx512m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]


@dataclass(frozen=True)
class Broker:
    """Its addresses. The second takes USER and PASSWORD, by SASL PLAIN."""

    address: str
    sasl_address: str


def java(*args: str) -> list[str]:
    return [*JAVA, "-cp", installed(CACHE / "kafka", "kafka") + "/*", *args]


def free_ports(count: int) -> list[int]:
    with ExitStack() as stack:
        probes = [stack.enter_context(socket.create_server((LOOPBACK, 0))) for _ in range(count)]
        return [probe.getsockname()[1] for probe in probes]


def properties(data: Path, ports: Sequence[int]) -> str:
    plain, sasl, controller = (f"{LOOPBACK}:{port}" for port in ports)
    clients = f"PLAINTEXT://{plain},SASL_PLAINTEXT://{sasl}"
    login = "org.apache.kafka.common.security.plain.PlainLoginModule"
    return f"""
process.roles=broker,controller
node.id=1
controller.quorum.voters=1@{controller}
controller.listener.names=CONTROLLER
listeners={clients},CONTROLLER://{controller}
advertised.listeners={clients}
listener.security.protocol.map=CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,SASL_PLAINTEXT:SASL_PLAINTEXT
sasl.enabled.mechanisms=PLAIN
listener.name.sasl_plaintext.plain.sasl.jaas.config={login} required user_{USER}="{PASSWORD}";
log.dirs={data}
auto.create.topics.enable=false
offsets.topic.replication.factor=1
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
transaction.state.log.num.partitions=1
"""


@contextmanager
def kafka() -> Iterator[Broker]:
    """Start a broker on free ports, with its data in a temporary directory."""
    ports = free_ports(3)
    with tempfile.TemporaryDirectory(prefix="weir-kafka-") as home:
        config = Path(home, "server.properties")
        config.write_text(properties(Path(home, "data"), ports))
        storage = java("kafka.tools.StorageTool", "format", "-t", CLUSTER_ID, "-c", str(config))
        subprocess.run(storage, check=True, stdout=subprocess.DEVNULL, cwd=home)
        with subprocess.Popen(java("kafka.Kafka", str(config)), cwd=home) as server:
            try:
                wait_for_port(server, ports[0])
                yield Broker(f"{LOOPBACK}:{ports[0]}", f"{LOOPBACK}:{ports[1]}")
            finally:
                server.kill()  # its data is thrown away


def wait_for_port(server: "subprocess.Popen[bytes]", port: int) -> None:
    deadline = time.monotonic() + 120
    while server.poll() is None and time.monotonic() < deadline:
        try:
            socket.create_connection((LOOPBACK, port), timeout=5).close()
            return
        except OSError:
            time.sleep(0.1)
    raise RuntimeError(f"Kafka did not start on port {port}")
