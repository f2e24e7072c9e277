"""Weir reads the merge-on-read tables that Spark writes."""

import struct

import pyarrow as pa
import pytest

from engines import EAGER_UPKEEP, WeirError, as_file, new_table, operation
from model import Model, assert_same
from samples import events, key
from services import HUDI_WRITE_OPTIONS
from spark_tables import WRITE, nested, version

LOGGED = {WRITE + "table.type": "MERGE_ON_READ", "hoodie.compact.inline": "false"}
PARQUET_BLOCKS = {"hoodie.logfile.data.block.format": "parquet"}
PLAN_ONLY = {
    "hoodie.compact.schedule.inline": "true",
    "hoodie.compact.inline.max.delta.commits": "1",
}
DELETE, AVRO, PARQUET = 1, 3, 5
COMPACTED_TIMES, IS_PARTIAL = 4, 7


def logs(table):
    return sorted(path for path in table.rglob(".*.log.*") if path.suffix != ".crc")


def blocks(table):
    """The type and the header keys of the first block of each log."""
    for log in logs(table):
        data = log.read_bytes()
        kind, entries = struct.unpack_from(">ii", data, 18)
        at, keys = 26, set()
        for _ in range(entries):
            header, length = struct.unpack_from(">ii", data, at)
            keys.add(header)
            at += 8 + length
        yield kind, keys


def last_commit(table):
    completed = [
        *table.glob(".hoodie/*.deltacommit"),
        *table.glob(".hoodie/timeline/*.deltacommit"),
    ]
    return max(path.name[:17] for path in completed)


@pytest.mark.parametrize(("number", "blocks_as"), [(6, {}), (8, PARQUET_BLOCKS), (9, {})])
def test_logs_of_each_version(weir, spark, path, number, blocks_as):
    model, options = Model(), new_table() | LOGGED | version(number) | blocks_as
    spark.write(path, model.upsert(nested(range(9), 5)), options)
    late_and_new = pa.concat_tables([nested([0, 1], 4), nested([2, 3, 4], 6)])
    spark.write(path, model.upsert(late_and_new), options)
    moment, then = last_commit(path), model.rows
    spark.write(path, model.delete(nested([3, 5], 7)), options, operation("delete"), PLAN_ONLY)
    # This log belongs to a compaction that never runs.
    spark.write(path, model.upsert(nested([2, 6], 8)), options)

    assert {kind for kind, _ in blocks(path)} == {DELETE, PARQUET if blocks_as else AVRO}
    assert list(path.rglob("*.compaction.requested"))
    weir.check(path, model.rows)
    assert_same("as of", weir.rows(path, "--as-of", moment), then)
    changed = [row for row in model.rows if row["ts"] == 8]
    assert_same("since", weir.rows(path, "--since", moment), changed)
    assert_same("where", weir.rows(path, "--where", "ts > 6"), changed)
    some = [flag for n in (2, 3, 6) for flag in ("--key", key(n))]
    assert_same("keys", weir.rows(path, *some), changed)

    log = logs(path)[0]
    log.write_bytes(log.read_bytes()[:-1])
    with pytest.raises(WeirError, match=log.name):
        weir.rows(path)
    log.unlink()
    with pytest.raises(WeirError, match=log.name):
        weir.rows(path)


def test_partial_blocks_and_log_compaction(weir, spark, path):
    model, options = Model(), new_table() | LOGGED
    spark.write(path, model.upsert(events(range(6), 1)), options)
    spark.write(path, model.upsert(events([0, 1], 2)), options)
    folding = {
        "hoodie.log.compaction.inline": "true",
        "hoodie.log.compaction.blocks.threshold": "2",
    }
    spark.write(path, model.upsert(events([1, 2], 3)), options, folding)
    sql = spark.session.sql
    with spark.settings(HUDI_WRITE_OPTIONS | {"hoodie.compact.inline": "false"}):
        sql(f"create table partial using hudi location '{path}'")
        for column, ids, ts in (("v", [1, 3, 4], 4), ("zone", [2, 3], 5)):
            rows = model.upsert(events(ids, ts, shift=1).select(["id", "ts", column]))
            spark.session.read.parquet(as_file(rows, spark.scratch)).createOrReplaceTempView("s")
            sql(f"""merge into partial t using s on t.id = s.id
                when matched then update set t.ts = s.ts, t.{column} = s.{column}""")
        sql(f"delete from partial where id = '{key(4)}'")
        model.drop("id", key(4))

    assert {COMPACTED_TIMES, IS_PARTIAL} <= {header for _, keys in blocks(path) for header in keys}
    weir.check(path, model.rows)


def test_groups_of_logs_alone_with_archived_commits(weir, spark, path):
    in_logs = {"hoodie.index.type": "INMEMORY"}
    compacting = {"hoodie.compact.inline": "true", "hoodie.compact.inline.max.delta.commits": "3"}
    model, options = Model(), new_table() | LOGGED | in_logs | EAGER_UPKEEP | compacting
    spark.write(path, model.upsert(events(range(4), 1)), options)
    assert not list(path.glob("*.parquet"))
    weir.check(path, model.rows)
    for ts in range(2, 6):
        spark.write(path, model.upsert(events([1, ts + 2], ts)), options)
    assert list(path.glob(".hoodie/timeline/history/*.parquet"))
    weir.check(path, model.rows)
