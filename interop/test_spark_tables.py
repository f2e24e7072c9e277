"""Weir takes over tables that Spark made, and hands them back."""

import json
from contextlib import contextmanager
from datetime import datetime
from decimal import Decimal

import pytest

from engines import WeirError, collect, index, new_table
from model import assert_same
from places import on_disk
from samples import events, key, keys
from spark_tables import (
    BY_MILLIS,
    DUPLICATES,
    ESCAPED,
    PENDING_CLUSTERING,
    RECIPES,
    WITH_METADATA,
    ZONED,
    Recipe,
    build,
    nested,
    run_clustering,
    with_parts,
)


def take_turn(weir, job):
    rows = job.recipe.rows
    weir.write(job.url, job.model.upsert(rows([1, 3, 10, 11], 10)))
    weir.write(job.url, job.model.delete(rows([4], 10)), command="delete")


@pytest.mark.parametrize("name", RECIPES)
def test_taking_turns(weir, spark, agree, path, name):
    job = build(spark, path, RECIPES[name])
    properties = (path / ".hoodie/hoodie.properties").read_bytes()
    weir.check(path, job.model.rows)
    take_turn(weir, job)
    assert (path / ".hoodie/hoodie.properties").read_bytes() == properties
    agree(path, job.model.rows)
    job.write([0, 3, 4, 10], 11, index("BLOOM"))
    agree(path, job.model.rows)


def test_go_structs(weir, spark, agree, path):
    job, copy = build(spark, path, RECIPES["nested"]), path.with_name("copy")
    scanned = []
    for line in weir.run("copy", path, copy, program="driver").splitlines():
        row = {name.lower(): value for name, value in json.loads(line).items()}
        row |= {"price": Decimal(row["price"]), "at": datetime.fromisoformat(row["at"])}
        scanned.append(row)
    assert_same("Go structs", scanned, job.model.rows)
    agree(copy, job.model.rows)
    spark.write(copy, job.model.upsert(nested([1, 7], 2)))
    agree(copy, job.model.rows)


BY_ID_AND_NOTE = Recipe(new_table("id,note", "day,note") | ESCAPED, rows=with_parts)
LOOKUPS = {
    "simple": (
        Recipe(ZONED),
        [
            ([f"--key={key(n)}" for n in (1, 3, 99)], f"id in ('{key(1)}', '{key(3)}')", 2),
            (["--partition=north", "--partition=east"], "zone in ('north', 'east')", 4),
            ([f"--key={key(1)}", "--partition=east"], f"id = '{key(1)}' and zone = 'east'", 0),
        ],
    ),
    "complex": (
        BY_ID_AND_NOTE,
        [
            ([f'--key={key(1)},"p,q"'], f"id = '{key(1)}' and note = 'p,q'", 1),
            (["--partition=day=2031-03-02"], "day = date '2031-03-02'", 3),
            (["--partition=day=2031-03-01/note=a%2Fb%3Ac"], "note = 'a/b:c'", 3),
        ],
    ),
}


@pytest.mark.parametrize("name", LOOKUPS)
def test_key_and_partition_filters(weir, spark, path, name):
    recipe, filters = LOOKUPS[name]
    build(spark, path, recipe).write([1], 2)
    for flags, condition, count in filters:
        by_spark = collect(spark.read(path).where(condition))
        assert len(by_spark) == count, condition
        assert_same(f"Weir, {condition}", weir.rows(path, *flags), by_spark)


def test_partitions_from_epoch_milliseconds(weir, spark, path):
    job = build(spark, path, BY_MILLIS)
    take_turn(weir, job)
    job.write([3, 10], 11)
    weir.check(path, job.model.rows)
    # Spark types this column as a string, whoever wrote the rows.
    as_text = [row | {"millis": str(row["millis"])} for row in job.model.rows]
    assert_same("Spark", spark.rows(path), as_text)


def test_pending_clustering(weir, spark, agree, path):
    job = build(spark, path, PENDING_CLUSTERING)
    assert list(path.glob(".hoodie/timeline/*.clustering.requested"))
    weir.write(path, job.model.upsert(events([10, 11], 10)))
    with pytest.raises(WeirError, match="clustering"):
        weir.write(path, events([1], 10))
    agree(path, job.model.rows)

    run_clustering(job, "execute")
    assert on_disk(path).active("replacecommit")
    take_turn(weir, job)
    agree(path, job.model.rows)


def test_duplicates_from_plain_inserts(weir, spark, agree, path):
    job = build(spark, path, DUPLICATES)
    twice = job.model.rows + events([1, 2], 1).to_pylist()
    assert_same("Spark", spark.rows(path), twice)
    assert_same("Weir", weir.rows(path), twice)
    with pytest.raises(WeirError, match=f"{key(1)}|{key(2)}"):
        weir.run("verify", path)
    weir.write(path, job.model.upsert(events([1], 2)))
    weir.write(path, job.model.delete(keys([2])), command="delete")
    agree(path, job.model.rows)


@contextmanager
def jvm_zone(spark, name):
    jvm = spark.session._jvm

    def switch(zone):
        jvm.java.util.TimeZone.setDefault(zone)
        # Hudi would wait for the clock to pass the last instant that this JVM made.
        generator = "org.apache.hudi.common.table.timeline.HoodieInstantTimeGenerator"
        last = jvm.java.lang.Class.forName(generator).getDeclaredField("LAST_INSTANT_TIME")
        last.setAccessible(True)
        last.get(None).set("0")

    before = jvm.java.util.TimeZone.getDefault()
    switch(jvm.java.util.TimeZone.getTimeZone(name))
    try:
        yield
    finally:
        switch(before)


@pytest.mark.parametrize("zone", ["Asia/Tokyo", "America/Los_Angeles"])
def test_instants_in_local_time(weir, spark, agree, path, monkeypatch, zone):
    monkeypatch.setenv("TZ", "UTC")
    with jvm_zone(spark, zone):
        job = build(spark, path, RECIPES["v8"])
        take_turn(weir, job)
        job.write([3, 10], 11)
        agree(path, job.model.rows)


def test_a_metadata_table_is_scanned_and_adopted(weir, spark, agree, path):
    job = build(spark, path, WITH_METADATA)
    weir.check(path, job.model.rows)
    weir.run("adopt", path, "--yes")
    assert not any(entry.is_file() for entry in (path / ".hoodie/metadata").rglob("*"))
    take_turn(weir, job)
    agree(path, job.model.rows)

    # A job that leaves the setting on builds it again, with Weir's commits in it.
    job.write([3, 12], 11)
    agree(path, job.model.rows)
    weir.write(path, job.model.upsert(events([1], 12)))
    agree(path, job.model.rows)
