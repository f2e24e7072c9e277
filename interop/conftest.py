import subprocess

import pytest

import services
from engines import ROOT, Spark, Weir, hudi_rs_rows
from model import assert_same

# The tables are tiny, so the JVM's optimising compiler costs more than it saves.
QUICK_JVM = "-XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=256m -XX:+UseSerialGC"


@pytest.fixture(scope="session")
def weir(tmp_path_factory):
    programs = tmp_path_factory.mktemp("programs")
    build = ["go", "build", "-o", programs, "./cmd/weir", "./interop/driver"]
    subprocess.run(build, cwd=ROOT, check=True)
    return Weir(programs)


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    with services.spark({"spark.driver.extraJavaOptions": QUICK_JVM}) as session:
        yield Spark(session, tmp_path_factory.mktemp("spark"))


@pytest.fixture(scope="session")
def s3():
    with services.minio() as server, pytest.MonkeyPatch.context() as patch:
        for name, value in server.environment.items():
            patch.setenv(name, value)
        yield server


@pytest.fixture
def path(tmp_path):
    return tmp_path / "events"


@pytest.fixture
def agree(weir, spark):
    """Checks that all three engines read these rows, and that the table verifies."""

    def check(url, rows):
        assert_same("Spark", spark.rows(url), rows)
        assert_same("hudi-rs", hudi_rs_rows(url), rows)
        weir.check(url, rows)

    return check
