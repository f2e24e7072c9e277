"""Spark reads Weir's logs, whatever the types of their columns."""

from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pytest

from model import Model, assert_same, rows_of
from samples import typed

WITH_LOGS = ("--key", "id", "--order-by", "ts", "--type", "merge-on-read")


def test_every_type(weir, spark, path):
    model = Model()
    weir.write(path, model.upsert(typed(range(100), 1)), *WITH_LOGS)
    assert weir.write(path, model.upsert(typed(range(20), 2)))["logs"] == 1
    assert_same("Spark", spark.rows(path), model.rows)
    weir.check(path, model.rows)


def test_the_zero_time_of_go(weir, spark, path):
    """Unlike a base file, a log has no place to say which calendar it uses."""

    def rows(ts):
        at, day = datetime(1, 1, 1, tzinfo=UTC), date(1, 1, 1)
        return pa.table({"id": ["a"], "ts": [ts], "at": [at], "day": [day]})

    weir.write(path, rows(1), *WITH_LOGS)
    assert weir.write(path, rows(2))["logs"] == 1
    assert_same("Spark", spark.rows(path), rows_of(rows(2)))


@pytest.mark.parametrize(
    "values",
    [
        ["a", "\uff5e", "\U0001f600"],  # UTF-16 sorts the last two the other way
        [Decimal("1.5"), Decimal("2.5"), Decimal("3.5")],
        [date(2020, 1, day) for day in (1, 2, 3)],
    ],
)
def test_ordering_values(weir, spark, path, values):
    for value in values:
        weir.write(path, pa.table({"id": ["a", "b"], "ts": [value] * 2}), *WITH_LOGS)
    assert weir.write(path, pa.table({"id": ["a"]}), command="delete")["logs"] == 1
    assert_same("Spark", spark.rows(path), weir.rows(path))
