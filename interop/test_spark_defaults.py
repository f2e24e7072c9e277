"""Spark jobs that set no option still keep a table as it is meant."""

import json
import shutil

import pyarrow as pa
import pytest

from engines import ROOT, WeirError, as_file, new_table
from model import Model, assert_same
from samples import EVENTS, events, key
from services import HUDI_WRITE_OPTIONS
from spark_tables import ZONED

# The timeline server would open a port. It changes nothing that is stored.
NO_SERVER = {"hoodie.embed.timeline.server": "false"}
FLAGS = ["--key=id", "--order-by=ts", "--partition-by=zone"]


def append(spark, path, rows, options=NO_SERVER):
    frame = spark.session.read.parquet(as_file(rows, spark.scratch))
    frame.write.format("hudi").mode("append").options(**options).save(str(path))


def config(weir, path):
    return json.loads(weir.run("info", path, "--json"))["config"]


def moves_rows_and_keeps_version(weir, spark, path, model, number):
    append(spark, path, model.upsert(events(range(4), 102, shift=1)))
    assert_same("Spark", spark.rows(path), model.rows)
    weir.check(path, model.rows)
    assert config(weir, path)["version"] == number


@pytest.mark.parametrize("number", [6, 8, 9])
def test_a_new_table(weir, spark, path, number):
    model = Model()
    weir.write(path, model.upsert(events(range(6), 1)), *FLAGS, f"--table-version={number}")
    moves_rows_and_keeps_version(weir, spark, path, model, number)
    # Spark has rewritten the settings, to add its metadata table.
    weir.write(path, model.upsert(events(range(8), 103, shift=2)))
    weir.check(path, model.rows)


@pytest.mark.parametrize("number", [6, 9])
def test_a_table_of_the_first_release(weir, spark, tmp_path, number):
    shutil.unpack_archive(ROOT / f"testdata/weir/a58bd49/v{number}.zip", tmp_path)
    path, model = tmp_path / "table", Model()
    rows = json.loads((tmp_path / "expected.json").read_text())["rows"]
    model.upsert(pa.Table.from_pylist(rows, EVENTS))
    weir.write(path, model.upsert(events(range(6), 101)))
    moves_rows_and_keeps_version(weir, spark, path, model, number)


@pytest.mark.parametrize("number", [6, 8, 9])
def test_spark_follows_an_altered_merge_rule(weir, spark, path, number):
    model = Model(order_by=None)
    weir.write(path, model.upsert(events(range(3), 5)), *FLAGS, f"--table-version={number}")
    weir.run("alter", path, "--last-write-wins")
    spark.write(path, model.upsert(events([0], 1)))
    weir.check(path, model.rows)

    model.order_by = "v"
    weir.run("alter", path, "--order-by=v")
    spark.write(path, model.upsert(events([1], 10)))  # "1 at 10" sorts before "1 at 5"
    weir.check(path, model.rows)


def test_spark_follows_an_altered_scope_index_and_version(weir, spark, path):
    model = Model()
    flags = [*FLAGS, "--keys-per-partition", "--table-version=8"]
    weir.write(path, model.upsert(events(range(6), 1)), *flags)
    weir.run("alter", path, "--key-scope=table", "--spark-index=GLOBAL_BLOOM", "--spark-upgrades")
    rows = model.upsert(events(range(4), 2, shift=1))
    spark.write(path, rows, {"hoodie.index.type": "GLOBAL_BLOOM"})
    weir.check(path, model.rows)
    assert config(weir, path)["version"] == 9


@pytest.mark.parametrize(
    ("index", "setting", "is_global"),
    [
        ("GLOBAL_RECORD_LEVEL_INDEX", "hoodie.metadata.global.record.level.index.enable", True),
        ("RECORD_LEVEL_INDEX", "hoodie.metadata.record.level.index.enable", False),
    ],
    ids=["global", "partitioned"],
)
def test_a_record_index_gives_the_key_scope(weir, spark, path, index, setting, is_global):
    model = Model(["id"] if is_global else ["id", "zone"])
    options = NO_SERVER | ZONED | {"hoodie.index.type": index, setting: "true"}
    append(spark, path, model.upsert(events(range(6), 1)), options)
    assert "record_index" in (path / ".hoodie/hoodie.properties").read_text()
    assert config(weir, path)["keys_per_partition"] != is_global
    weir.write(path, model.upsert(events(range(4), 2, shift=1)))
    assert ("record_index" in (path / ".hoodie/hoodie.properties").read_text()) == is_global
    weir.check(path, model.rows)


def test_version_6_without_a_merge_rule(weir, spark, path):
    """Hudi 0.14 and 0.15 store no payload class. This Hudi does, so the line is edited out."""
    model = Model(order_by=None)
    options = new_table() | {"hoodie.write.table.version": "6"}
    spark.write(path, model.upsert(events(range(3), 5)), options)
    properties = path / ".hoodie/hoodie.properties"
    lines = properties.read_text().splitlines(keepends=True)
    properties.write_text("".join(line for line in lines if "payload.class" not in line))

    weir.write(path, model.upsert(events([0], 6)))
    with pytest.raises(WeirError, match=r"hoodie\.compaction\.payload\.class"):
        weir.write(path, events([1], 1))
    weir.run("alter", path, "--last-write-wins")
    weir.write(path, model.upsert(events([1], 1)))
    assert_same("Spark", spark.rows(path), model.rows)


def test_spark_sql_types_an_epoch_partition_as_text(weir, spark, path):
    def rows(ids, ts):
        millis = [str(1930435200000 + n * 86_400_000) for n in ids]
        return events(ids, ts).append_column("millis", [millis])

    model = Model()
    source = spark.session.read.parquet(as_file(model.upsert(rows([0, 1], 1)), spark.scratch))
    source.createOrReplaceTempView("source")
    statements = [
        f"""create table epochs (id string, ts long, zone string, v string, millis long) using hudi
        partitioned by (millis) location '{path}' tblproperties (
            primaryKey = 'id', preCombineField = 'ts',
            'hoodie.table.keygenerator.class' = 'org.apache.hudi.keygen.TimestampBasedKeyGenerator',
            'hoodie.keygen.timebased.timestamp.type' = 'EPOCHMILLISECONDS',
            'hoodie.keygen.timebased.output.dateformat' = 'yyyy/MM/dd')""",
        "insert into epochs select id, ts, zone, v, cast(millis as long) from source",
        f"update epochs set v = v where id = '{key(0)}'",
        "drop table epochs",
    ]
    with spark.settings(HUDI_WRITE_OPTIONS):
        for statement in statements:
            spark.session.sql(statement)
    assert_same("Weir", weir.rows(path), model.rows)

    with pytest.raises(WeirError, match="partition-time-zone"):
        weir.write(path, rows([0], 2))
    zone = spark.session._jvm.java.util.TimeZone.getDefault().getID()
    weir.run("alter", path, f"--partition-time-zone={zone}")
    result = weir.write(path, model.upsert(rows([0, 1, 2], 2)))
    assert (result["updated"], result["inserted"]) == (2, 1)
    weir.check(path, model.rows)
    assert_same("Spark", spark.rows(path), model.rows)
