import subprocess

import pytest

import services
from engines import ROOT, Spark, Weir, as_file, hudi_rs_rows, step
from model import Model, assert_same
from outside import outside_readers
from places import on_s3
from samples import BY_ZONE, events

# The tables are tiny, so the JVM's optimising compiler costs more than it saves.
QUICK_JVM = "-XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=256m -XX:+UseSerialGC"
NO_METADATA_SERVER = "-Dcom.amazonaws.sdk.disableEc2Metadata=true"


@pytest.fixture(scope="session")
def weir(tmp_path_factory):
    programs = tmp_path_factory.mktemp("programs")
    build = ["go", "build", "-o", programs, "./cmd/weir", "./interop/driver"]
    subprocess.run(build, cwd=ROOT, check=True)
    return Weir(programs)


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    options = f"{QUICK_JVM} {NO_METADATA_SERVER}"
    jars = [*services.S3A_JARS, services.ICEBERG_RUNTIME]
    with services.spark({"spark.driver.extraJavaOptions": options}, jars) as session:
        yield Spark(session, tmp_path_factory.mktemp("spark"))


@pytest.fixture(scope="session")
def s3():
    with services.minio() as server, pytest.MonkeyPatch.context() as patch:
        for name, value in server.environment.items():
            patch.setenv(name, value)
        yield server


@pytest.fixture(scope="session")
def spark_on_s3(spark, s3):
    """The same Spark, which now opens s3a:// URLs on MinIO."""
    hadoop = spark.session.sparkContext._jsc.hadoopConfiguration()
    for name, value in s3.hadoop_settings.items():
        hadoop.set(name, value)
    return spark


@pytest.fixture(scope="session")
def outside(tmp_path_factory, s3):
    """It starts after the fixture s3, which sets dummy credentials."""
    with outside_readers(tmp_path_factory.mktemp("outside")) as readers:
        yield readers


@pytest.fixture
def path(tmp_path):
    return tmp_path / "events"


@pytest.fixture
def backfill(weir, s3, tmp_path):
    """A table on MinIO, its rows, files to upsert into it, and a model of the result."""
    place, model = on_s3(s3), Model()
    weir.apply(place.url, [step(model.upsert(events(range(9000), 1)))], BY_ZONE, FileBytes=32768)
    before = model.rows
    inputs = [
        events(range(0, 12000, 2), 2),
        events(range(0, 12000, 3), 2, shift=1),  # ties, which move
        events(range(1, 12000, 5), 0),  # late, or new
    ]
    return place, before, [as_file(model.upsert(rows), tmp_path) for rows in inputs], model


@pytest.fixture
def agree(weir, spark):
    """Checks that all three engines read these rows, and that the table verifies."""

    def check(url, rows):
        assert_same("Spark", spark.rows(url), rows)
        assert_same("hudi-rs", hudi_rs_rows(url), rows)
        weir.check(url, rows)

    return check
