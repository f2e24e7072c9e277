"""Spark and Weir take turns at writing a table that Weir made."""

import pyarrow as pa
import pytest
from pyspark.sql import functions as sql

from engines import (
    WeirError,
    collect,
    hudi_rs_rows,
    index,
    latest_files,
    new_table,
    operation,
    step,
)
from model import Model, assert_same
from places import on_disk
from samples import BY_ZONE, events, keys
from spark_tables import Job, Recipe, run_clustering


@pytest.mark.parametrize("kind", ["SIMPLE", "BLOOM", "GLOBAL_SIMPLE", "GLOBAL_BLOOM"])
def test_spark_finds_weir_keys(weir, spark, agree, path, kind):
    is_global = kind.startswith("GLOBAL")
    model = Model(["id"] if is_global else ["id", "zone"])
    # Few rows a file, so that each file's key range is narrow and differs.
    steps = [
        step(model.upsert(events(range(40), 2))),
        step(model.upsert(events([*range(0, 40, 7), *range(40, 60)], 3))),
        step(model.delete(events(range(20, 24), 9).select(["id", "zone"])), delete=True),
    ]
    config = BY_ZONE | {"keys_per_partition": not is_global, "spark_index": kind}
    weir.apply(path, steps, config, FileBytes=1000)

    changes = [events(range(1, 70, 2), 4), events(range(0, 30, 2), 4, shift=1), events([30], 1)]
    spark.write(path, model.upsert(pa.concat_tables(changes)), index(kind))
    agree(path, model.rows)
    weir.write(path, model.upsert(events(range(0, 80, 3), 5, shift=2)))
    weir.write(path, model.upsert(events(range(80), 3)))
    agree(path, model.rows)


def test_spark_deletes(weir, spark, agree, path):
    model = Model()
    weir.write(path, model.upsert(events(range(9), 1)), "--key", "id", "--order-by", "ts")
    spark.write(path, model.delete(events([1, 2], 2)), operation("delete"))
    weir.write(path, model.delete(keys([2, 3])), command="delete")
    agree(path, model.rows)


def test_spark_clusters_and_overwrites(weir, spark, agree, path):
    job = Job(spark, path, Recipe({}))
    weir.apply(path, [step(job.model.upsert(events(range(60), 5)))], BY_ZONE, FileBytes=100)
    small = set(latest_files(path))
    run_clustering(job, "scheduleandexecute")
    assert len(latest_files(path)) == 3 < len(small) and not small & set(latest_files(path))
    weir.check(path, job.model.rows)
    assert weir.write(path, job.model.upsert(events([0, 1, 60], 6, shift=1)))["inserted"] == 1
    agree(path, job.model.rows)

    # One zone gets no rows. The keys that go must not outrank older rows that come later.
    model = Model()
    spark.write(path, model.upsert(events([0, 1, 70], 1)), operation("insert_overwrite_table"))
    assert len(on_disk(path).active("replacecommit")) == 2
    weir.check(path, model.rows)
    assert weir.write(path, model.upsert(events([1, 2, 3], 2)))["inserted"] == 2
    agree(path, model.rows)


ODD_VALUES = [
    *("a/b", "a%2Fb", "100%", "a=b", "10:30", "a b", " lead", "trail ", "a+b", "a\\b", "a,b"),
    *("\"'#*?{[]}^", "tab\there", "line\nbreak", "\x7f", "<>|&;$~`!@()", "..", ".hoodie", "_x"),
    *("\u00e9\u6771\U0001f600", "null", "default", "007", "x.parquet", None),
]


def test_odd_partition_values(weir, spark, path):
    def rows(ts):
        return events(range(len(ODD_VALUES)), ts).set_column(2, "zone", [ODD_VALUES])

    model = Model()
    weir.apply(path, [step(model.upsert(rows(1)))], BY_ZONE)
    assert_same("Spark", spark.rows(path), model.rows)
    directories = set(path.iterdir())

    spark.write(path, model.upsert(rows(2)), index("GLOBAL_SIMPLE"))
    weir.check(path, model.rows)
    weir.write(path, model.upsert(rows(3)))
    assert {p for p in path.iterdir() if p.is_dir()} <= directories
    assert_same("Spark", spark.rows(path), model.rows)
    chosen = ["a/b", "a%2Fb", "10:30"]
    got = collect(spark.read(path).where(sql.col("zone").isin(chosen)))
    assert_same("Spark", got, [row for row in model.rows if row["zone"] in chosen])
    weir.check(path, model.rows)
    assert_same("hudi-rs", hudi_rs_rows(path), model.rows)


@pytest.mark.parametrize(
    ("options", "name"),
    [
        ({"hoodie.index.type": "BUCKET", "hoodie.bucket.index.num.buckets": "2"}, "bucket index"),
        ({"hoodie.table.cdc.enabled": "true"}, "change data capture"),
    ],
    ids=["bucket", "cdc"],
)
def test_refusals(weir, spark, path, options, name):
    spark.write(path, events(range(4), 1), new_table(), options)
    before = set(path.rglob("*"))
    with pytest.raises(WeirError, match=name):
        weir.write(path, events(range(8), 2))
    assert set(path.rglob("*")) == before


def test_a_newer_table_version_is_refused(weir, spark, path):
    """This Hudi writes nothing past version 9, so the number is edited in."""
    spark.write(path, events(range(4), 1), new_table())
    properties = path / ".hoodie/hoodie.properties"
    properties.write_text(properties.read_text().replace("table.version=9", "table.version=10"))
    before = set(path.rglob("*"))
    with pytest.raises(WeirError, match="table version 10"):
        weir.write(path, events(range(8), 2))
    with pytest.raises(WeirError, match="table version 10"):
        weir.rows(path)
    assert set(path.rglob("*")) == before
