"""A lost file fails Weir's reads, whoever wrote it, and every engine agrees after a repair."""

import pytest

from engines import EAGER_UPKEEP, WeirError, latest_files, step
from model import Model
from places import on_disk
from samples import BY_ZONE, events
from spark_tables import version

# More files than a decision's record lists, so that the list has a run.
ZONES = [f"z{n}" for n in range(70)]


def in_own_zones(ids, ts):
    return events(ids, ts).set_column(2, "zone", [[ZONES[n] for n in ids]])


@pytest.mark.parametrize("number", [6, 9])
def test_a_file_that_spark_wrote_and_archived_is_missed(weir, spark, agree, path, number):
    model = Model()
    weir.apply(
        path, [step(model.upsert(in_own_zones(range(70), 1)))], BY_ZONE | {"version": number}
    )
    spark.write(path, model.upsert(in_own_zones([1], 2)), version(number))
    (lost,) = [file for file in latest_files(path) if file.parent.name == "zone=z1"]
    for ts in range(3, 7):
        spark.write(path, model.upsert(in_own_zones([2], ts)), version(number), EAGER_UPKEEP)
    assert min(on_disk(path).active("commit")) > lost.stem[-17:]
    weir.write(path, model.upsert(in_own_zones([3], 7)))
    agree(path, model.rows)

    lost.unlink()
    (path / "zone=z4" / ".hoodie_partition_metadata").unlink()
    with pytest.raises(WeirError, match=lost.name):
        weir.rows(path)
    weir.run("repair", path, "--yes")
    kept = [row for row in model.rows if row["zone"] != "z1"]
    agree(path, kept)

    weir.run("drop-partition", path, "zone=z5")
    weir.run("clean", path, "--keep-commits", "0", "--keep-for", "0s")
    assert not (path / "zone=z5").exists()
    spark.write(path, model.upsert(in_own_zones([1, 5], 8)), version(number), EAGER_UPKEEP)
    agree(path, model.rows)
