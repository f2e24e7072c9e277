"""Trino reads the mirror, and a Hudi table of version 6. Only `make trino` runs this."""

import json
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pytest

import catalogs
from engines import Weir, step
from model import Model, assert_same
from outside import snippets
from samples import BY_ZONE, ZONES, events, keys
from trino import Trino, TrinoError, trino

META = ("commit_time", "commit_seqno", "record_key", "partition_path", "file_name")
SERDE = "org.apache.hadoop.hive.ql.io.parquet.serde.ParquetHiveSerDe"


@pytest.fixture(scope="module")
def glue() -> Iterator[str]:
    with catalogs.glue() as endpoint:
        yield endpoint


@pytest.fixture(scope="module")
def server(glue: str, s3: object) -> Iterator[Trino]:
    """The fixture s3 sets dummy credentials."""
    with trino(glue) as running:
        yield running


def declare(glue: str, name: str, path: Path, columns: dict[str, str], by: str) -> None:
    """Enter a Hudi table and its partitions in Glue, as docs/compatibility.md says."""
    columns = {f"_hoodie_{meta}": "string" for meta in META} | columns

    def descriptor(location: Path) -> dict[str, object]:
        return {
            "Location": f"file://{location}",
            "Columns": [{"Name": column, "Type": kind} for column, kind in columns.items()],
            "InputFormat": "org.apache.hudi.hadoop.HoodieParquetInputFormat",
            "OutputFormat": "org.apache.hadoop.hive.ql.io.parquet.MapredParquetOutputFormat",
            "SerdeInfo": {"SerializationLibrary": SERDE},
        }

    table = {
        "Name": name,
        "TableType": "EXTERNAL_TABLE",
        "PartitionKeys": [{"Name": by, "Type": "string"}],
        "StorageDescriptor": descriptor(path),
    }
    catalogs.call_glue(glue, "CreateTable", {"DatabaseName": "lake", "TableInput": table})
    for folder in path.glob(f"{by}=*"):
        partition = {"Values": [folder.name.split("=")[1]], "StorageDescriptor": descriptor(folder)}
        request = {"DatabaseName": "lake", "TableName": name, "PartitionInput": partition}
        catalogs.call_glue(glue, "CreatePartition", request)


def history(weir: Weir, path: Path, config: dict[str, object]) -> Model:
    """Makes enough commits to be cleaned and archived."""
    model = Model()
    steps = [
        step(model.upsert(events(range(n, n + 30), n, shift=n)), minutes_ago=600 - n)
        for n in range(50)
    ]
    weir.apply(path, steps, BY_ZONE | config)
    weir.write(path, model.delete(keys(range(0, 80, 7))), command="delete")
    weir.run("clean", path)
    assert len(list(path.glob(".hoodie/**/*.commit"))) < 40
    return model


def test_the_mirror(weir: Weir, glue: str, server: Trino, path: Path) -> None:
    model = history(weir, path, {"iceberg": True})
    weir.run("iceberg", path, "--catalog", f"glue://?table=lake.mirror&endpoint={glue}")
    name = "iceberg.lake.mirror"
    assert_same("Trino", server.query(f"SELECT * FROM {name}"), model.rows)
    north = [row for row in model.rows if row["zone"] == ZONES[0]]
    assert_same("Trino", server.query(f"SELECT * FROM {name} WHERE zone = 'north'"), north)
    weir.run("alter", path, "--rename", "v=w")
    renamed = server.query(f"SELECT id, ts, zone, w AS v FROM {name}")
    assert_same("Trino", renamed, model.rows)

    server.query(f"INSERT INTO {name} VALUES ('stray', 1, 'north', 'x')")
    assert "another engine" in json.dumps(
        weir.write(path, model.delete(keys([1])), command="delete")
    )
    assert server.query(f"SELECT count(*) AS n FROM {name}") == [{"n": len(model.rows)}]

    session = "ALTER TABLE iceberg.lake.mirror EXECUTE"
    for action in ("remove_orphan_files", "expire_snapshots"):
        try:
            server.query(f"{session} {action}")
        except TrinoError as refusal:
            assert "GC is disabled" in str(refusal)
    server.query(f"DROP TABLE {name}")
    weir.run("verify", path)
    weir.run("iceberg", path)
    assert server.query(f"SELECT count(*) AS n FROM {name}") == [{"n": len(model.rows)}]


def test_hudi_version_6(weir: Weir, glue: str, server: Trino, path: Path) -> None:
    model = history(weir, path, {"version": 6})
    declare(glue, "v6", path, {"id": "string", "ts": "bigint", "v": "string"}, by="zone")
    assert_same("Trino", server.query("SELECT id, ts, zone, v FROM hudi.lake.v6"), model.rows)


def test_hudi_version_9_fails_once_archived(
    weir: Weir, glue: str, server: Trino, path: Path
) -> None:
    history(weir, path, {})
    declare(glue, "v9", path, {"id": "string", "ts": "bigint", "v": "string"}, by="zone")
    with pytest.raises(TrinoError):
        server.query("SELECT * FROM hudi.lake.v9")


def test_the_snippets_of_the_querying_page(
    weir: Weir, glue: str, server: Trino, path: Path
) -> None:
    rides = pa.table({"id": ["a", "b"], "city": ["Oslo", "Lima"]})
    weir.write(path, rides, "--key", "id", "--partition-by", "city", "--table-version", "6")
    with_mirror, without = snippets("sql", path)
    weir.run("iceberg", path, "--catalog", f"glue://?table=lake.rides&endpoint={glue}")
    assert server.query(with_mirror) == [{"id": "a", "city": "Oslo"}]
    catalogs.call_glue(glue, "DeleteTable", {"DatabaseName": "lake", "Name": "rides"})
    declare(glue, "rides", path, {"id": "string"}, by="city")
    assert [row["id"] for row in server.query(without)] == ["a"]
