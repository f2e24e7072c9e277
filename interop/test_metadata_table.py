"""Spark, on its defaults, and Weir take turns on a table that has a metadata table."""

import fcntl
import json
import os
import shutil
import socket
import struct
import subprocess
import sys
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from random import Random

import pyarrow as pa
import pytest

from engines import ROOT, WeirError, collect, hudi_rs_rows, new_table, step
from metadata_tables import MERGE_ON_READ, NO_SERVER, RECORD_INDEX, append, version, with_every_type
from model import Model, assert_same
from samples import EVENTS, ZONES

TYPES = {"cow": {}, "mor": MERGE_ON_READ}
WRITABLE = [(9, "cow"), (9, "mor"), (8, "cow"), (8, "mor"), (6, "cow")]
WITHOUT = {"hoodie.metadata.enable": "false", "hoodie.enable.data.skipping": "false"}
# Otherwise Spark swallows an error in an index, and reads every file.
STRICT = {"hoodie.fileIndex.dataSkippingFailureMode": "strict"}


def rows_at(ids, ts):
    """Every column passes its earlier bounds with ts, so a stale bound hides the newest rows."""
    rows = [{"id": f"k{n}", "ts": ts, "zone": ZONES[n % 3], "v": f"v{ts:03}"} for n in ids]
    return with_every_type(pa.Table.from_pylist(rows, EVENTS), [ts] * len(rows))


def filters(ts, key):
    """Each is SQL and the same test in Python. One false bound fails a conjunction."""
    day = date(1970, 1, 1) + timedelta(days=ts)
    at = datetime(1970, 1, 1, microsecond=ts, tzinfo=UTC)
    newest = (
        f"ts >= {ts} and v >= 'v{ts:03}' and i32 >= {ts} and f32 >= {ts} and f64 >= {ts}"
        f" and cents >= {Decimal(ts) / 4} and huge <= -{ts} and day >= date '{day}'"
        f" and at >= timestamp '{at:%Y-%m-%d %H:%M:%S.%f}' and none is null"
    )
    return {
        newest: lambda row: row["ts"] >= ts,
        f"ts < {ts} and flag = true": lambda row: row["ts"] < ts and row["flag"],
        f"id = '{key}'": lambda row: row["id"] == key,
    }


class Turns:
    def __init__(self, weir, spark, path, options):
        self.weir, self.spark, self.path, self.options = weir, spark, path, options
        self.model, self.random, self.ts = Model(), Random(1), 0
        self.spark_writes(range(12))
        self.built = self.indexes()

    def indexes(self):
        lines = (self.path / ".hoodie/hoodie.properties").read_text().splitlines()
        (line,) = (line for line in lines if line.startswith("hoodie.table.metadata.partitions="))
        return sorted(line.partition("=")[2].split(","))

    def base_files(self):
        return set((self.path / ".hoodie/metadata/files").glob("*.hfile"))

    def next_rows(self, ids):
        self.ts += 1
        return rows_at(ids, self.ts)

    def spark_writes(self, ids):
        append(self.spark, self.path, self.model.upsert(self.next_rows(ids)), self.options)

    def weir_writes(self, commits, upkeep=True):
        """Upserts and deletes, beside the upkeep that runs in the background."""
        steps = []
        for left in reversed(range(commits)):
            rows = self.next_rows(self.random.sample(range(30), 3))
            if left % 4 == 3:
                steps.append(step(self.model.delete(rows), delete=True))
            else:
                steps.append(step(self.model.upsert(rows)))
        self.weir.apply(self.path, steps, {}, Retention={"Commits": 3}, ManualUpkeep=not upkeep)

    def weir_replaces(self):
        rows = self.next_rows([0, 3, 33])
        if "hoodie.datasource.write.partitionpath.field" in self.options:
            self.weir.run("drop-partition", self.path, ZONES[1])
            self.model.drop("zone", ZONES[1])
            self.model.drop("zone", ZONES[0])
        else:
            self.model.stored.clear()
        self.weir.write(self.path, self.model.upsert(rows), "--partitions", command="overwrite")
        self.weir.write(self.path, self.model.upsert(self.next_rows([36])))
        self.weir.run("compact", self.path)

    def spark_agrees(self):
        newest = max(self.model.rows, key=lambda row: row["ts"])
        tests = filters(newest["ts"], newest["id"])
        with self.spark.settings(STRICT):
            table = self.spark.read(self.path)
            for sql, test in tests.items():
                assert_same(sql, collect(table.where(sql)), filter(test, self.model.rows))
        any_of = " or ".join(f"({sql})" for sql in tests)
        want = [row for row in self.model.rows if any(test(row) for test in tests.values())]
        assert_same(
            "Spark without", collect(self.spark.read(self.path, WITHOUT).where(any_of)), want
        )

    def agree(self):
        self.spark_agrees()
        assert_same("hudi-rs", hudi_rs_rows(self.path), self.model.rows)
        self.weir.check(self.path, self.model.rows)
        assert self.indexes() == self.built


def take_turns(turns):
    turns.weir_writes(25)
    turns.weir_replaces()
    turns.weir_writes(26)
    turns.weir_writes(11, upkeep=False)
    turns.agree()
    assert not list((turns.path / ".hoodie/metadata/files").glob("*_0000000*")), "not cleaned"
    before = turns.base_files()
    turns.spark_writes([1, 2, 3, 40])
    assert turns.base_files() - before, "Spark did not compact Weir's logs"
    turns.agree()
    # Its upkeep compacts and cleans what Spark logged.
    turns.weir_writes(12)
    turns.agree()


@pytest.mark.parametrize("partition", ["zone", ""], ids=["partitioned", "flat"])
@pytest.mark.parametrize(("number", "kind"), WRITABLE)
def test_taking_turns(weir, spark, path, number, kind, partition):
    options = NO_SERVER | new_table(partition=partition) | TYPES[kind]
    if number < 9:
        options |= version(number)
    turns = Turns(weir, spark, path, options)
    assert {"files", "column_stats"} <= set(turns.built)
    take_turns(turns)


@pytest.mark.parametrize("kind", TYPES)
def test_taking_turns_with_a_record_index(weir, spark, path, kind):
    options = NO_SERVER | new_table(partition="zone") | RECORD_INDEX | TYPES[kind]
    turns = Turns(weir, spark, path, options)
    assert "record_index" in turns.built
    take_turns(turns)
    # Spark finds every key through the index: a missing one would come out twice.
    turns.spark_writes(range(41))
    turns.agree()


def test_false_records_lose_rows(weir, spark, path, tmp_path):
    """The control: the checks above do go through the metadata table."""
    turns = Turns(weir, spark, path, NO_SERVER | new_table(partition="zone"))
    instant = weir.write(path, turns.model.upsert(turns.next_rows([0])))["instant"]
    for index in ("column_stats", "partition_stats", "files"):
        turns.path = shutil.copytree(path, tmp_path / index)
        for log in (turns.path / ".hoodie/metadata" / index).glob(f".*_{instant}.log.*"):
            if index == "files":
                log.unlink()
            else:
                log.write_bytes(log.read_bytes().replace(b"v002", b"v000"))
        with pytest.raises(AssertionError, match="1 missing"):
            turns.spark_agrees()
        with pytest.raises(WeirError, match="metadata table"):
            weir.run("verify", turns.path)
    with pytest.raises(AssertionError, match="1 missing"):
        assert_same("hudi-rs", hudi_rs_rows(turns.path), turns.model.rows)


def test_a_restore_and_a_new_column(weir, spark, path):
    turns = Turns(weir, spark, path, NO_SERVER | new_table(partition="zone"))
    turns.weir_writes(2)
    saved = json.loads(weir.run("savepoint", path, "--json"))["instant"]
    kept = dict(turns.model.stored)
    turns.weir_writes(21)
    weir.run("restore", path, saved, "--yes")
    turns.model.stored = kept
    turns.agree()

    wider = turns.next_rows(range(30)).append_column("added", pa.array(range(30), pa.int32()))
    weir.write(path, turns.model.upsert(wider))
    assert turns.indexes() == ["files"]
    turns.spark_agrees()
    # Spark builds the statistics again, and Weir keeps them again.
    append(spark, path, turns.model.upsert(wider.slice(0, 2)), turns.options)
    weir.write(path, turns.model.upsert(wider.slice(2, 2)))
    turns.agree()

    # Spark widens a column in one partition, and leaves the others' bounds as ints.
    long = wider.set_column(len(wider.schema) - 1, "added", wider["added"].cast(pa.int64()))
    append(spark, path, turns.model.upsert(long.slice(0, 1)), turns.options)
    weir.write(path, turns.model.upsert(long.slice(1, 1)))
    with spark.settings(STRICT):
        got = collect(spark.read(path).where("added >= 1"))
    assert_same("Spark", got, [row for row in turns.model.rows if row["added"] >= 1])


@pytest.mark.parametrize("number", [9, 6])
def test_spark_comes_after_a_crash(weir, spark, path, number):
    turns = Turns(weir, spark, path, NO_SERVER | new_table(partition="zone") | version(number))
    turns.weir_writes(9, upkeep=False)
    weir.run("clean", path)
    # Weir died before the end of its compaction. Another Weir logged on meanwhile.
    weir.run("alter", path)
    (compacted,) = (path / ".hoodie/metadata/.hoodie").rglob("2*.commit")
    compacted.unlink()
    turns.weir_writes(2, upkeep=False)
    turns.agree()
    turns.spark_writes([1])
    turns.agree()

    # Weir died between its deltacommit and its commit.
    instant = weir.write(path, turns.next_rows([2, 50]))["instant"]
    (commit,) = (f for f in (path / ".hoodie").rglob(f"{instant}*.commit") if f.is_file())
    commit.unlink()
    turns.spark_agrees()
    if number == 6:  # and Spark, on its defaults, then upgrades the table
        turns.options = NO_SERVER | new_table(partition="zone")
        turns.built = sorted([*turns.built, "partition_stats"])
    turns.spark_writes([3])
    turns.weir_writes(12)
    turns.agree()


def test_with_sparks_timeline_server(request, path):
    """It listens on every interface, so the test runs itself again with only the loopback."""
    if not os.environ.get("WEIR_OWN_NETWORK"):
        unshare = ["unshare", "--map-root-user", "--net"]
        if not shutil.which("unshare") or subprocess.run([*unshare, "true"]).returncode:
            pytest.skip("this machine gives no network namespace")
        again = [sys.executable, "-m", "pytest", f"--basetemp={path}", request.node.nodeid]
        inside = os.environ | {"WEIR_OWN_NETWORK": "1"}
        subprocess.run([*unshare, *again], cwd=ROOT, env=inside, check=True)
        return
    set_flags, up = 0x8914, 1
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, set_flags, struct.pack("16sh22x", b"lo", up))
    weir, spark = request.getfixturevalue("weir"), request.getfixturevalue("spark")
    take_turns(Turns(weir, spark, path, new_table(partition="zone")))
