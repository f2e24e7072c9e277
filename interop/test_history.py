"""Time travel and incremental reads give Spark's answers."""

import pytest

from engines import WeirError, index, step
from model import Model, assert_same
from places import on_disk
from samples import BY_ZONE, events, keys


def changes_since(path, instant, number):
    """From version 8, Spark starts after a completion time."""
    if number > 6:
        (completed,) = path.glob(f".hoodie/timeline/{instant}_*")
        instant = completed.stem[-17:]
    return {
        "hoodie.datasource.query.type": "incremental",
        "hoodie.datasource.read.begin.instanttime": instant,
    }


@pytest.mark.parametrize("number", [6, 8, 9])
def test_as_of_and_since(weir, spark, path, number):
    model, states = Model(), []
    flags = ["--key=id", "--order-by=ts", "--partition-by=zone", f"--table-version={number}"]
    for write in (
        lambda: weir.write(path, model.upsert(events(range(9), 1)), *flags),
        lambda: spark.write(path, model.upsert(events([1, 9], 2)), index("GLOBAL_SIMPLE")),
        lambda: weir.write(path, model.upsert(events([2, 10], 3, shift=1))),
        lambda: weir.write(path, model.delete(keys([3, 10])), command="delete"),
        lambda: weir.run("compact", path),
        lambda: weir.write(path, model.upsert(events([4], 4))),
    ):
        write()
        states.append(model.rows)

    instants = on_disk(path).active("(replace)?commit")[1:]
    for instant, rows in zip(instants, states, strict=True):
        assert_same("Spark", spark.rows(path, {"as.of.instant": instant}), rows)
        assert_same("Weir", weir.rows(path, "--as-of", instant), rows)
        changed = [row for row in model.rows if row not in rows]
        assert_same("Weir", weir.rows(path, "--since", instant), changed)
        assert_same("Spark", spark.rows(path, changes_since(path, instant, number)), changed)


def test_a_version_that_spark_cleaned_is_an_error(weir, spark, path):
    results = weir.apply(path, [step(events([0, 1], 1)), step(events([0], 2))], BY_ZONE)
    spark.write(path, events([0], 3), {"hoodie.clean.commits.retained": "1"})
    assert on_disk(path).active("clean")
    with pytest.raises(WeirError, match="cleaned"):
        weir.rows(path, "--as-of", results[0]["instant"])
