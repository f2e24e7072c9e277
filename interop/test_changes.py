"""Schema evolution, partial updates, overwrites and compaction."""

from decimal import Decimal

import pyarrow as pa
import pytest

from engines import EAGER_UPKEEP, WeirError, index, latest_files, new_table, step
from model import Model
from places import on_disk
from samples import BY_ZONE, events, typed
from spark_tables import ZONED, version

OLD = {
    "count": pa.int32(),
    "ratio": pa.float32(),
    "price": pa.decimal128(5, 2),
    "point": pa.struct({"x": pa.int32()}),
    "points": pa.list_(pa.struct({"x": pa.int32()})),
}
WIDER = {"count": pa.int64(), "ratio": pa.float64(), "price": pa.decimal128(20, 2)}
POINT = pa.struct({"x": pa.int32(), "y": pa.string()})
NEW = OLD | WIDER | {"point": POINT, "points": pa.list_(POINT), "added": pa.list_(pa.string())}


def evolving(ids, ts, columns):
    big, point = (2**40 if columns is NEW else 0), {"x": ts, "y": "new"}
    rows = events(ids, ts)
    more = {"count": big + ts, "ratio": 0.5, "price": Decimal(big + ts) + Decimal("0.25")}
    more |= {"point": point, "points": [point], "added": ["a"]}
    schema = pa.schema([*rows.schema, *columns.items()])
    return pa.Table.from_pylist([row | more for row in rows.to_pylist()], schema)


@pytest.mark.parametrize(("evolver", "number"), [("weir", 9), ("spark", 9), ("weir", 6)])
def test_schema_evolution(weir, spark, agree, path, evolver, number):
    """The other engine creates the table, and then writes to a file in the old schema."""
    by_weir = lambda rows: weir.apply(path, [step(rows)], BY_ZONE)  # noqa: E731
    by_spark = lambda rows: spark.write(path, rows, ZONED, version(number))  # noqa: E731
    evolve, other = (by_weir, by_spark) if evolver == "weir" else (by_spark, by_weir)
    model, old = Model(), evolving(range(9), 1, OLD)
    other(old)
    model.upsert(pa.Table.from_pylist(old.to_pylist(), evolving([], 1, NEW).schema))
    evolve(model.upsert(evolving([0, 9], 2, NEW)))
    agree(path, model.rows)
    other(model.upsert(evolving([1, 3], 3, NEW)))
    agree(path, model.rows)


@pytest.mark.parametrize("kind", [float, str])
def test_retype(weir, spark, agree, path, kind):
    """Spark then rewrites a file of each type, and leaves one of integers."""

    def rows(ids, ts, spell):
        return events(ids, ts).append_column("n", [[spell(-(2**40) * n + ts) for n in ids]])

    model = Model()
    weir.apply(path, [step(rows(range(9), 1, int))], BY_ZONE)
    model.upsert(rows(range(9), 1, kind))
    halves = model.upsert(rows([0, 9], 2, lambda n: kind(n + 0.5)))
    with pytest.raises(WeirError, match="--retype"):
        weir.write(path, halves)
    weir.write(path, halves, "--retype")
    agree(path, model.rows)
    spark.write(path, model.upsert(rows([1, 3], 3, kind)))
    agree(path, model.rows)


def test_partial_updates(weir, spark, agree, path):
    model = Model()
    weir.write(path, model.upsert(typed(range(50), 1)), "--key", "id", "--order-by", "ts")
    some = typed(range(0, 50, 7), 2, nulls=0).select(["id", "ts", "text", "points"])
    assert weir.write(path, model.upsert(some), "--partial")["bytes_copied"] > 0
    agree(path, model.rows)


def test_partial_updates_of_a_spark_file(weir, spark, agree, path):
    model = Model()
    spark.write(path, model.upsert(evolving(range(9), 1, NEW)), new_table(partition="zone"))
    weir.write(path, model.upsert(events([1, 2], 2)), "--partial")
    spark.write(path, model.upsert(evolving([4], 3, NEW)))
    agree(path, model.rows)


@pytest.mark.parametrize("number", [6, 9])
def test_overwrite_drop_and_compact(weir, spark, agree, path, number):
    model, place = Model(), on_disk(path)
    weir.apply(path, [step(events(range(20), 5))], BY_ZONE | {"version": number})
    weir.write(path, model.upsert(events(range(10, 30), 1)), command="overwrite")
    agree(path, model.rows)

    model.drop("zone", "north")
    weir.write(path, model.upsert(events([12, 33], 0)), "--partitions", command="overwrite")
    model.drop("zone", "east")
    weir.run("drop-partition", path, "zone=east")
    weir.run("alter", path, "--spark-index=GLOBAL_BLOOM")
    agree(path, model.rows)

    spark.write(path, model.upsert(events([10, 40, 42], 2)), version(number), index("GLOBAL_BLOOM"))
    assert len(latest_files(path)) == 4
    weir.run("compact", path)
    assert len(latest_files(path)) == 2 and len(place.active("replacecommit")) == 4
    agree(path, model.rows)

    # Replaced groups would come back if Spark archived these commits and left their files.
    for ts in (3, 4, 5):
        rows = model.upsert(events([10, 42], ts))
        spark.write(path, rows, version(number), index("GLOBAL_BLOOM"), EAGER_UPKEEP)
    assert not place.active("replacecommit")
    agree(path, model.rows)
