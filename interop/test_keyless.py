"""Weir and Spark take turns at tables without a key, and agree on what a condition means."""

from datetime import UTC, date, datetime

import pyarrow as pa
import pytest

from engines import collect, new_table
from model import assert_same, rows_of
from samples import events


def take_turns(weir, spark, agree, path, rows):
    for ts in (2, 3):
        weir.write(path, events(range(4), ts), command="append")
        spark.write(path, events(range(2, 6), ts))
        rows += rows_of(events(range(4), ts)) + rows_of(events(range(2, 6), ts))
    weir.run("delete", path, "--where", "ts = 2")
    weir.run("update", path, "--set", "ts=9", "--where", "ts = 1")
    spark.write(path, events(range(2), 4))
    rows = [row | {"ts": 9} if row["ts"] == 1 else row for row in rows if row["ts"] != 2]
    agree(path, rows + rows_of(events(range(2), 4)))


@pytest.mark.parametrize("flags", [[], ["--partition-by=zone", "--table-version=6"]])
def test_a_table_that_weir_made(weir, spark, agree, path, flags):
    weir.write(path, events([1, 1, 2], 1), *flags, command="append")
    take_turns(weir, spark, agree, path, rows_of(events([1, 1, 2], 1)))


def test_a_table_that_spark_made(weir, spark, agree, path):
    spark.write(path, events([1, 1, 2], 1), new_table(key="", partition="zone", order_by=""))
    take_turns(weir, spark, agree, path, rows_of(events([1, 1, 2], 1)))


def test_conditions_on_the_pages_of_spark(weir, spark, path):
    columns = [
        "id",
        "if(id % 1000 < 300, null, cast(id / 8 as decimal(12, 3))) as price",
        "timestamp_seconds(id * 60) as at",
        "named_struct('name', lpad(id, 6, '0'), 'tags', array(id, 1)) as inner",
    ]
    frame = spark.session.range(45_000).selectExpr(*columns).coalesce(1)
    spark.save(path, frame, new_table(key="", order_by=""))
    for condition in (
        "id IN (7, 44000)",
        "NOT (price < 5600.5 OR at > '1970-02-01 05:00:00')",
        "price IS NULL AND `inner`.name BETWEEN '021290' AND '021310'",
    ):
        want = collect(frame.where(condition))
        assert want
        assert_same(condition, weir.rows(path, "--where", condition), want)
    weir.run("delete", path, "--where", "id IN (7, 44000)")
    assert spark.read(path).selectExpr("sum(id)").first()[0] == sum(range(45_000)) - 44_007


def test_the_zero_time_of_go(weir, agree, path):
    """A struct's unset time.Time is in the year 1, where Spark knows two calendars."""
    rows = pa.table({"id": [1], "at": [datetime(1, 1, 1, tzinfo=UTC)], "day": [date(1, 1, 1)]})
    weir.write(path, rows, command="append")
    agree(path, rows_of(rows))
