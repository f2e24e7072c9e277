"""Spark with Hudi, and MinIO, on loopback. `scripts/install` provides both.

Run as a program, it serves MinIO until standard input closes, after printing
the clients' environment as one line of JSON.
"""

import json
import os
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

CACHE = Path(os.environ.get("WEIR_CACHE") or Path.home() / ".cache" / "weir")
HUDI_BUNDLE = CACHE / "jars" / "hudi-spark3.5-bundle_2.12-1.2.0.jar"
ICEBERG_RUNTIME = CACHE / "jars" / "iceberg-spark-runtime-3.5_2.12-1.12.0.jar"
S3A_JARS = [
    CACHE / "jars" / "hadoop-aws-3.3.4.jar",
    CACHE / "jars" / "aws-java-sdk-bundle-1.12.262.jar",
]
MINIO = CACHE / "minio" / "bin" / "minio"
LOOPBACK = "127.0.0.1"
ACCESS_KEY, SECRET_KEY = "testkey", "testsecret123"

# What Spark needs to write to a table that Weir also writes to.
HUDI_WRITE_OPTIONS = {
    "hoodie.metadata.enable": "false",
    "hoodie.embed.timeline.server": "false",
}


def installed(path: Path, part: str) -> str:
    if not path.exists():
        raise FileNotFoundError(f"{path} is missing: run scripts/install {part}")
    return str(path)


@contextmanager
def spark(
    settings: Mapping[str, str] | None = None, more_jars: Sequence[Path] = ()
) -> Iterator["SparkSession"]:
    """Start a local Spark session with Hudi. It is slow to start, so share one."""
    from pyspark.sql import SparkSession

    os.environ["SPARK_LOCAL_IP"] = LOOPBACK
    os.environ["PYSPARK_PYTHON"] = sys.executable
    jars = [installed(HUDI_BUNDLE, "hudi"), *(installed(jar, "s3a iceberg") for jar in more_jars)]
    with tempfile.TemporaryDirectory(prefix="weir-spark-") as scratch:
        defaults = {
            "spark.master": "local[*]",
            "spark.driver.extraClassPath": os.pathsep.join(jars),
            "spark.driver.host": LOOPBACK,
            "spark.driver.bindAddress": LOOPBACK,
            "spark.driver.memory": "2g",
            "spark.log.level": "ERROR",
            "spark.ui.enabled": "false",
            "spark.ui.showConsoleProgress": "false",
            "spark.serializer": "org.apache.spark.serializer.KryoSerializer",
            "spark.kryo.registrator": "org.apache.spark.HoodieSparkKryoRegistrar",
            "spark.sql.extensions": "org.apache.spark.sql.hudi.HoodieSparkSessionExtension",
            "spark.sql.session.timeZone": "UTC",
            "spark.sql.shuffle.partitions": "2",
            "spark.sql.warehouse.dir": scratch,
        }
        builder = SparkSession.Builder()
        for name, value in {**defaults, **(settings or {})}.items():
            builder = builder.config(name, value)
        session = builder.getOrCreate()
        try:
            yield session
        finally:
            session.stop()


@dataclass(frozen=True)
class S3:
    """A running server with one empty bucket."""

    endpoint: str
    bucket: str

    @property
    def environment(self) -> dict[str, str]:
        """Variables that point the Go and Rust clients at this server alone."""
        return {
            "AWS_ENDPOINT_URL": self.endpoint,
            "AWS_ENDPOINT_URL_S3": self.endpoint,
            "AWS_ACCESS_KEY_ID": ACCESS_KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET_KEY,
            "AWS_REGION": "us-east-1",
            "AWS_ALLOW_HTTP": "true",
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    @property
    def hadoop_settings(self) -> dict[str, str]:
        """The same for Hadoop's s3a."""
        return {
            "fs.s3a.endpoint": self.endpoint,
            "fs.s3a.endpoint.region": "us-east-1",
            "fs.s3a.path.style.access": "true",
            "fs.s3a.aws.credentials.provider": (
                "org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider"
            ),
            "fs.s3a.access.key": ACCESS_KEY,
            "fs.s3a.secret.key": SECRET_KEY,
        }


def free_port() -> int:
    with socket.create_server((LOOPBACK, 0)) as probe:
        return int(probe.getsockname()[1])


class Minio:
    """MinIO on a free port. It can be killed, and started again with the same data."""

    def __init__(self, home: Path, bucket: str = "weir") -> None:
        self.home, self.data = home, home / "data"
        self.address = f"{LOOPBACK}:{free_port()}"
        self.s3 = S3(f"http://{self.address}", bucket)
        (self.data / bucket).mkdir(parents=True)

    def start(self) -> None:
        environment = {
            "MINIO_ROOT_USER": ACCESS_KEY,
            "MINIO_ROOT_PASSWORD": SECRET_KEY,
            "MINIO_UPDATE": "off",
            "MINIO_BROWSER": "off",
            "MINIO_CALLHOME_ENABLE": "off",
            "HOME": str(self.home),
            "PATH": os.defpath,
        }
        command = [installed(MINIO, "minio"), "server", "--quiet", "--address", self.address]
        self.process = subprocess.Popen(
            [*command, str(self.data)], env=environment, stdout=subprocess.DEVNULL
        )
        try:
            wait_until_ready(self.process, self.s3.endpoint)
        except BaseException:
            self.kill()
            raise

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def __enter__(self) -> "Minio":
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()


@contextmanager
def minio(bucket: str = "weir") -> Iterator[S3]:
    """Start MinIO with its data in a temporary directory."""
    with (
        tempfile.TemporaryDirectory(prefix="weir-minio-") as home,
        Minio(Path(home), bucket) as server,
    ):
        yield server.s3


def wait_until_ready(server: "subprocess.Popen[bytes]", endpoint: str) -> None:
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    deadline = time.monotonic() + 60
    while server.poll() is None and time.monotonic() < deadline:
        try:
            direct.open(f"{endpoint}/minio/health/cluster", timeout=5).close()
            return
        except OSError:
            time.sleep(0.1)
    raise RuntimeError(f"MinIO did not become ready at {endpoint}")


if __name__ == "__main__":
    with minio() as running:
        print(json.dumps(running.environment), flush=True)
        sys.stdin.read()
