"""Weir cleans, archives, rolls back and restores; Spark carries on from there."""

import os
import time

import pytest

from engines import EAGER_UPKEEP, step
from killing import kill_before_commit
from model import Model
from places import on_disk
from samples import BY_ZONE, events, keys
from spark_tables import RECIPES, build, version


def history(model, first, last):
    """One commit a minute, ending an hour ago or earlier."""
    return [
        step(model.upsert(events([n % 9, 100 + n], n, shift=n)), minutes_ago=200 - n)
        for n in range(first, last)
    ]


def kill_a_write(weir, path, write):
    """Kills a writer that has stored a base file and waits for the lock. Returns its instant."""
    ghosts = kill_before_commit(weir, path, write, "*/*.parquet")
    (instant,) = {ghost.stem[-17:] for ghost in ghosts}
    return instant


def traces(path, instant):
    return [file for file in path.rglob("*") if instant in file.name]


@pytest.mark.parametrize("number", [6, 8, 9])
def test_spark_carries_on_after_weir_upkeep(weir, spark, agree, path, number):
    place, model, config = on_disk(path), Model(), BY_ZONE | {"version": number}
    # No later commit touches this partition, so its file outlives its instant.
    still = events([999], 0).set_column(2, "zone", [["still"]])
    weir.apply(path, [step(model.upsert(still), minutes_ago=201), *history(model, 0, 3)], config)
    dead = kill_a_write(weir, path, step(events([666], 3), minutes_ago=197))
    agree(path, model.rows)

    long_ago = time.time() - 2 * 3600
    for file in traces(path, dead):
        os.utime(file, (long_ago, long_ago))
    weir.apply(path, history(model, 4, 15), config)
    assert not list(path.glob(f"*/*{dead}.parquet")) and place.active("rollback")
    weir.apply(path, history(model, 15, 62), config)
    assert not traces(path, dead)
    assert min(place.active("commit")) > dead and place.active("clean")
    agree(path, model.rows)

    files, commits = len(list(path.glob("*/*.parquet"))), len(place.active("commit"))
    weir.run("alter", path, "--spark-index=GLOBAL_BLOOM")
    for ts in (70, 71):
        rows = model.upsert(events([1, 2, 100, 200 + ts], ts))
        spark.write(
            path, rows, version(number), EAGER_UPKEEP, {"hoodie.index.type": "GLOBAL_BLOOM"}
        )
    assert len(list(path.glob("*/*.parquet"))) < files
    assert len(place.active("commit")) <= 3 < commits
    agree(path, model.rows)

    weir.apply(path, [step(model.upsert(events([n], 80))) for n in range(42)], config)
    agree(path, model.rows)
    if number > 6:
        assert len({*place.active("commit"), *place.archived("commit")}) == 1 + 62 + 2 + 42
    assert archived_by_hudi(spark, path) + len(place.active("commit")) == 1 + 62 + 2 + 42


def archived_by_hudi(spark, path):
    """The number of commits that Hudi's own reader finds in the archive."""
    hudi = spark.session._jvm.org.apache.hudi
    storage = hudi.hadoop.fs.HadoopFSUtils.getStorageConf(spark.session._jsc.hadoopConfiguration())
    builder = hudi.common.table.HoodieTableMetaClient.builder()
    archive = builder.setConf(storage).setBasePath(str(path)).build().getArchivedTimeline()
    return archive.getCommitsTimeline().filterCompletedInstants().countInstants()


@pytest.mark.parametrize("name", ["v6", "archived", "replaced"])
def test_weir_upkeep_of_a_spark_table(weir, spark, agree, path, name):
    job = build(spark, path, RECIPES[name])
    place = on_disk(path)
    by_spark = place.active("(replace)?commit")
    steps = [step(job.model.upsert(events([n % 5], n))) for n in range(10, 55)]
    weir.apply(path, steps, {})
    weir.run("clean", path, "--keep-commits", "2", "--keep-for", "0s")
    assert not set(by_spark) & set(place.active("(replace)?commit"))
    agree(path, job.model.rows)
    job.write([1, 20], 60, EAGER_UPKEEP)
    agree(path, job.model.rows)


@pytest.mark.parametrize(("number", "files"), [(9, 1), (9, 8), (6, 8)])
def test_spark_rolls_back_a_killed_write(weir, spark, agree, path, number, files):
    model = Model()
    weir.apply(path, [step(model.upsert(events(range(6), 1)))], BY_ZONE | {"version": number})
    zones = [f"new{n}" for n in range(files)]
    dead = kill_a_write(
        weir, path, step(events(range(666, 666 + files), 2).set_column(2, "zone", [zones]))
    )
    assert (path / ".hoodie/.temp" / dead / "MARKERS.type").exists() == (files > 1)
    spark.write(path, model.upsert(events([1, 7], 3)), version(number))
    assert not list(path.glob(f"*/*{dead}.parquet")) and on_disk(path).active("rollback")
    weir.write(path, model.upsert(events([2, 8], 4)))
    agree(path, model.rows)


@pytest.mark.parametrize("number", [6, 9])
def test_restore(weir, spark, agree, path, number):
    model = Model()
    saved = weir.apply(path, history(model, 0, 3), BY_ZONE | {"version": number})[-1]["instant"]
    weir.run("savepoint", path)
    weir.apply(path, [*history(Model(), 3, 40), step(keys([100]), delete=True)], BY_ZONE)
    spark.write(path, events([500], 50), version(number), EAGER_UPKEEP)
    weir.run("restore", path, saved, "--yes")
    agree(path, model.rows)
    spark.write(path, model.upsert(events([501], 51)), version(number), EAGER_UPKEEP)
    weir.write(path, model.upsert(events([1, 501], 52)))
    agree(path, model.rows)
