"""Weir on Azurite. hudi-rs judges a copy of each table on disk."""

import time
import uuid

import pytest
from pyarrow import fs

from azurite import ACCOUNT, CONTAINER, azurite
from engines import WeirError, hudi_rs_rows, step
from model import Model, assert_same
from places import on_disk
from samples import BY_ZONE, events, keys
from stores import check_conformance
from test_crashes import SCHEMA, Writers, check, wait_for


@pytest.fixture(scope="module")
def azure():
    with azurite() as server, pytest.MonkeyPatch.context() as patch:
        for name, value in server.environment.items():
            patch.setenv(name, value)
        yield server


@pytest.fixture
def url(azure):
    return f"azblob://{CONTAINER}/{uuid.uuid4().hex}"


def download(azure, url, path):
    files = fs.SubTreeFileSystem(url.removeprefix("azblob://"), azure.files)
    for info in files.get_file_info(fs.FileSelector("", recursive=True)):
        if info.is_file:
            (path / info.path).parent.mkdir(parents=True, exist_ok=True)
            with files.open_input_stream(info.path) as stream:
                (path / info.path).write_bytes(stream.read())
    return path


def test_store_conformance(url):
    check_conformance(url)


def test_the_command(weir, azure, url, path):
    def rows(ts):
        return events(range(3), ts).set_column(2, "zone", [["a/b", "100%", "x#?y z"]])

    model = Model()
    weir.write(url, model.upsert(rows(1)), "--key=id", "--order-by=ts", "--partition-by=zone")
    weir.write(url, model.upsert(rows(2)))
    weir.write(url, model.delete(keys([0])), command="delete")
    weir.run("clean", url, "--keep-commits=1", "--keep-for=0")
    weir.check(url, model.rows)
    assert_same("hudi-rs", hudi_rs_rows(download(azure, url, path)), model.rows)
    assert (path / "zone=100%25").is_dir()
    with pytest.raises(WeirError, match="ContainerNotFound"):
        weir.rows("azblob://missing/table")


def test_the_mirror(weir, azure, url, outside):
    model = Model()
    odd = events(range(3), 2).set_column(2, "zone", [["a/b", "100%", "x#?y z"]])
    weir.apply(url, [step(model.upsert(events(range(30), 1)))], BY_ZONE | {"iceberg": True})
    weir.write(url, model.upsert(odd))
    location = weir.run("iceberg", url).decode().split()[-1]
    assert location.startswith(f"abfss://{CONTAINER}@{ACCOUNT}.dfs.core.windows.net/")
    # The secret's endpoints replace that host.
    secret = f"CREATE SECRET (TYPE azure, CONNECTION_STRING '{azure.connection_string}')"
    outside.run(f"import duckdb\nrows = duckdb.sql({secret!r})")
    assert_same("DuckDB", outside.duckdb(location), model.rows)


def test_rival_writers_survive_kills(weir, azure, url, path):
    weir.apply(url, [step(SCHEMA.empty_table())], BY_ZONE)
    writers = Writers(weir, url)
    try:
        for _ in range(4):
            writers.start("300ms")
        for _ in range(2):
            commits = len(writers.done)
            wait_for(lambda commits=commits: len(writers.done) > commits + 3)
            victim = wait_for(lambda: [p for p in writers.running() if p in writers.writing])[0]
            time.sleep(0.02)
            writers.kill(victim)
            writers.start("300ms")
        writers.finish()
    finally:
        for process in writers.processes:
            process.kill()
            process.wait()
    weir.run("clean", url)  # publishes a commit whose writer died after deciding it
    check(weir, on_disk(download(azure, url, path)), writers)
    weir.run("verify", url)
