"""Spark sees an ordinary table where Weir remembers deletes, and its upkeep loses none of them."""

import pytest

from engines import EAGER_UPKEEP, step
from model import Model
from places import on_disk
from samples import BY_ZONE, events
from spark_tables import version


@pytest.mark.parametrize("number", [6, 9])
def test_tombstones_outlast_spark_upkeep(weir, spark, agree, path, number):
    model = Model()
    steps = [step(model.upsert(events(range(6), 1))), step(model.delete(events([1, 9], 5)), True)]
    steps += [step(model.upsert(events([2], ts))) for ts in range(2, 6)]
    deleted = weir.apply(path, steps, BY_ZONE | {"version": number})[1]["instant"]
    for ts in (6, 7, 8):
        spark.write(path, model.upsert(events([3], ts)), version(number), EAGER_UPKEEP)
    assert deleted not in on_disk(path).active("commit")

    assert weir.write(path, events([1, 9], 3))["late"] == 2
    assert weir.write(path, model.upsert(events([9], 6)))["inserted"] == 1
    agree(path, model.rows)
