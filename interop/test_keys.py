"""Spark derives the same keys and partition paths as Weir, in tables that Weir made."""

from datetime import UTC, datetime

import pyarrow as pa
import pytest
from pyspark.sql import functions as sql

from engines import as_file, collect, index
from model import Model, assert_same
from spark_tables import version, with_parts


def with_times(ids, ts):
    times = [datetime(2031 + n % 2, 3, 5, 23, 7, 8, n, UTC) for n in ids]
    table = with_parts(ids, ts).append_column("at", [times])
    return table.append_column("flag", [[n % 2 == 0 for n in ids]])


@pytest.mark.parametrize(
    ("key", "partition", "number"),
    [
        ("at,note,day,price,flag,millis", "", 9),
        ("id,note", "price,flag", 8),
        ("id", "day,note", 9),
        ("id", "day,note", 6),
    ],
)
def test_keys_and_paths(weir, spark, agree, path, key, partition, number):
    model = Model(key.split(","))
    flags = ["--key", key, "--order-by", "ts", "--table-version", str(number)]
    weir.write(path, model.upsert(with_times(range(6), 1)), *flags, f"--partition-by={partition}")
    # Below version 9, Spark asks the job to vouch for the spelling of a one-field complex key.
    vouch = {"hoodie.write.complex.keygen.validation.enable": "false"} if number == 6 else {}
    rows = model.upsert(with_times(range(3, 9), 2))
    spark.write(path, rows, index("GLOBAL_SIMPLE"), version(number), vouch)
    assert weir.write(path, model.upsert(with_times(range(5, 10), 3)))["inserted"] == 1
    agree(path, model.rows)
    assert f"hoodie.table.version={number}" in (path / ".hoodie/hoodie.properties").read_text()


def test_the_later_row_wins_without_an_ordering_field(weir, spark, agree, path):
    model = Model(order_by=None)
    weir.write(path, model.upsert(with_parts(range(4), 9)), "--key", "id")
    spark.write(path, model.upsert(with_parts([1, 2], 5)))
    weir.write(path, model.upsert(with_parts([2, 3], 1)))
    agree(path, model.rows)


@pytest.mark.parametrize(
    ("period", "pattern"),
    [("year", "yyyy"), ("month", "yyyy-MM"), ("day", "yyyy-MM-dd"), ("hour", "yyyy-MM-dd-HH")],
)
def test_partitions_by_period(weir, spark, agree, path, period, pattern):
    model, column = Model(), f"at_{period}"

    def derived(table):
        frame = spark.session.read.parquet(as_file(table, spark.scratch))
        frame = frame.withColumn(column, sql.date_format("at", pattern))
        model.upsert(pa.Table.from_pylist(collect(frame)))
        return frame

    flags = ["--key", "id", "--order-by", "ts", "--partition-by", f"{period}(at)"]
    derived(with_times(range(6), 1))
    weir.write(path, with_times(range(6), 1), *flags)
    spark.save(path, derived(with_times(range(4, 8), 2)), index("GLOBAL_SIMPLE"))
    derived(with_times(range(7, 10), 3))
    weir.write(path, with_times(range(7, 10), 3))
    agree(path, model.rows)

    later = [row for row in model.rows if row["at"].year == 2032]
    for condition in ("at >= timestamp '2032-01-01'", f"{column} >= '2032'"):
        assert_same("Spark", collect(spark.read(path).where(condition)), later)
