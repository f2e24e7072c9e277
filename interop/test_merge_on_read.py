"""Spark and hudi-rs read each state of a merge-on-read table, and Spark takes turns at it."""

import json

import pyarrow as pa
import pytest

from engines import EAGER_UPKEEP, WeirError, new_table, step
from killing import kill_before_commit
from model import Model, assert_same
from places import on_disk
from samples import BY_ZONE, events, keys
from spark_tables import version

WITH_LOGS = BY_ZONE | {"type": "merge-on-read"}
READ_OPTIMIZED = {"hoodie.datasource.query.type": "read_optimized"}
COMPACT_NOW = {"hoodie.compact.inline.max.delta.commits": "1"}
NEVER_COMPACT = {"hoodie.compact.inline": "false"}
ROWS = 900


def logs(weir, path):
    return json.loads(weir.run("info", path, "--json")).get("logs", 0)


def load(weir, path, number=9):
    """Three file groups, each with a log."""
    model = Model()
    steps = [step(model.upsert(events(ids, ts))) for ids, ts in ((range(ROWS), 5), (range(6), 6))]
    weir.apply(path, steps, WITH_LOGS | {"version": number})
    assert logs(weir, path) == 3
    return model


def pending_plans(path):
    plans = {file.name[:17] for file in path.glob(".hoodie/timeline/*.compaction.requested")}
    return plans - set(on_disk(path).active("commit"))


@pytest.mark.parametrize("number", [8, 9])
def test_taking_turns(weir, spark, agree, path, number):
    model = load(weir, path, number)
    changes = [events([1, 2], 7, shift=1), events([3], 1), events([ROWS], 7)]  # moves, late, new
    weir.write(path, model.upsert(pa.concat_tables(changes)))
    weir.write(path, model.delete(keys([10, 11, 12])), command="delete")
    weir.write(path, model.upsert(events([10], 8)))  # returns to a log
    agree(path, model.rows)

    spark.write(path, model.upsert(events([0, 10, 11, 20, ROWS], 9)), NEVER_COMPACT)
    weir.write(path, model.upsert(events([0, 20, 21], 10)))
    agree(path, model.rows)

    weir.run("compact", path)
    assert_same("Spark's base files", spark.rows(path, READ_OPTIMIZED), model.rows)
    weir.write(path, model.delete(keys([30])), command="delete")
    weir.write(path, model.upsert(events([30], 1)))  # returns below its deleted value
    weir.write(path, model.upsert(events([31, 32], 11)))
    spark.write(path, model.upsert(events([31, 33], 12)), COMPACT_NOW, EAGER_UPKEEP)
    assert logs(weir, path) == 0
    weir.write(path, model.upsert(events([33, 34], 13)))
    agree(path, model.rows)


def test_logs_outlive_upkeep_and_restore(weir, spark, agree, path):
    model = load(weir, path)
    # Only the first zone is written and compacted, so the logs of the others are archived alive.
    steps = [step(model.upsert(events([3 * (n % 9)], 10 + n))) for n in range(45)]
    weir.apply(path, steps, {})
    weir.run("clean", path, "--keep-commits", "2", "--keep-for", "0s")
    assert on_disk(path).archived("deltacommit") and on_disk(path).archived("commit")
    agree(path, model.rows)

    saved = json.loads(weir.run("savepoint", path, "--json"))["instant"]
    spark.write(path, events([1, 2], 70), COMPACT_NOW, EAGER_UPKEEP)
    weir.write(path, events([2], 71))
    weir.run("restore", path, saved, "--yes")
    agree(path, model.rows)


def test_spark_runs_the_plan_of_a_killed_compaction(weir, spark, agree, path):
    model = load(weir, path)
    plan = {"URL": str(path), "Writes": [step(model.delete(keys([7])), delete=True)]}
    weir.run("apply", program="driver", stdin=json.dumps(plan | {"DieInCompaction": True}).encode())
    weir.write(path, model.upsert(events([0, 8], 7)))
    assert pending_plans(path)
    agree(path, model.rows)

    spark.write(path, model.upsert(events([1], 8)))
    assert not pending_plans(path)
    weir.write(path, model.upsert(events([0, 7], 9)))
    agree(path, model.rows)


def test_weir_logs_under_a_plan_of_sparks(weir, spark, agree, path):
    model = load(weir, path)
    schedule = NEVER_COMPACT | COMPACT_NOW | {"hoodie.compact.schedule.inline": "true"}
    spark.write(path, model.upsert(events([0], 7)), schedule)
    weir.write(path, model.upsert(events(range(ROWS + 9), 8)))
    weir.run("compact", path)
    assert pending_plans(path)
    agree(path, model.rows)
    spark.write(path, model.upsert(events([1], 9)))
    assert not pending_plans(path)
    agree(path, model.rows)


def test_killed_writes_hide_nothing_and_spark_rolls_them_back(weir, spark, agree, path):
    model = load(weir, path)
    left = kill_before_commit(weir, path, step(events([1], 99)), "*/.*.log.1_0-0-0")
    left |= kill_before_commit(weir, path, step(events([0, ROWS], 99)), "*/*.parquet")
    weir.write(path, model.upsert(events([0, 1], 7)))
    agree(path, model.rows)
    spark.write(path, model.upsert(events([2, 3], 8)))
    assert not any(file.exists() for file in left)
    agree(path, model.rows)


def test_columns_and_type_change(weir, spark, agree, path):
    def counted(ids, ts, kind):
        return events(ids, ts).append_column("n", pa.array([ts] * len(ids), kind))

    model = Model()
    first = step(model.upsert(counted(range(ROWS), 5, pa.int32())))
    weir.apply(path, [first], BY_ZONE)
    weir.run("alter", path, "--type", "merge-on-read")
    weir.write(path, model.upsert(counted([0, 1], 6, pa.int32())))
    weir.write(path, model.upsert(counted([0], 7, pa.int64())))
    agree(path, model.rows)

    far = counted([ROWS], 8, pa.int64()).set_column(2, "zone", [["far"]])
    weir.write(path, model.upsert(far))  # a deltacommit's base file, without logs
    weir.run("alter", path, "--type", "copy-on-write")
    agree(path, model.rows)
    spark.write(path, model.upsert(counted([0, 2], 9, pa.int64())), EAGER_UPKEEP)
    weir.write(path, model.upsert(counted([1], 10, pa.int64())))
    agree(path, model.rows)


def test_version_6_is_read_and_not_written(weir, spark, path):
    model = Model()
    options = new_table() | version(6) | {"hoodie.datasource.write.table.type": "MERGE_ON_READ"}
    spark.write(path, model.upsert(events(range(9), 1)), options)
    spark.write(path, model.upsert(events([1], 2)), options)
    before = set(path.rglob("*"))
    assert_same("Weir", weir.rows(path), model.rows)
    with pytest.raises(WeirError, match="merge-on-read tables of version 6"):
        weir.write(path, events([2], 3))
    assert set(path.rglob("*")) == before
