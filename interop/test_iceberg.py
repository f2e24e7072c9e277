"""Other engines read the Iceberg mirror, after each kind of change."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from decimal import Decimal

import pyarrow as pa
import pytest

import catalogs
from engines import Spark, WeirError, collect, hudi_rs_rows, step
from model import Model, assert_same, rows_of
from outside import ReaderError, snippets, spark_rows
from places import on_s3
from samples import BY_ID, BY_ZONE, FLAT, events, keys, typed
from services import ACCESS_KEY, SECRET_KEY

NEW = ("--key", "id", "--order-by", "ts", "--partition-by", "zone")


def mirror_of(weir, url, *flags):
    return weir.run("iceberg", url, *flags).decode().split()[-1]


def test_every_kind_of_change(weir, spark, outside, path):
    model, location = Model(), f"file://{path}/.hoodie/iceberg"

    def check():
        outside.check(spark, location, model.rows)
        north = [row for row in model.rows if row["zone"] == "north" and row["ts"] >= 2]
        outside.check(spark, location, north, "zone = 'north' AND ts >= 2")

    def alter(flag, value, change):
        weir.run("alter", path, flag, value)
        model.stored = {key: change(dict(row)) for key, row in model.stored.items()}
        check()

    weir.write(path, model.upsert(events(range(300), 1)), *NEW, "--iceberg")
    weir.write(path, model.upsert(events(range(200, 400), 2, shift=1)))
    weir.write(path, model.delete(keys(range(0, 400, 7))), command="delete")
    check()
    saved = dict(model.stored)
    savepoint = weir.run("savepoint", path).decode().split()[-1]

    narrow = events(range(50), 3).append_column("n", pa.array(range(50), pa.int32()))
    model.stored = {key: row | {"n": None} for key, row in model.stored.items()}
    weir.write(path, model.upsert(narrow))
    check()
    wide = events([3], 4).append_column("n", pa.array([2**40]))
    weir.write(path, model.upsert(wide))
    check()
    small = [row for row in model.rows if row["n"] is not None and row["n"] < 9]
    outside.check(spark, location, small, "n < 9")

    alter("--rename", "v=w", lambda row: {"w": row.pop("v")} | row)
    alter(
        "--retype",
        "n:string",
        lambda row: row | {"n": row["n"] if row["n"] is None else str(row["n"])},
    )
    alter("--drop", "w", lambda row: {name: row[name] for name in row if name != "w"})

    weir.run("restore", path, savepoint, "--yes")
    model.stored = saved
    check()
    weir.run("drop-partition", path, "zone=east")
    model.drop("zone", "east")
    check()
    model.stored = {}
    weir.write(path, model.upsert(events(range(30), 5)), command="overwrite")
    weir.run("clean", path, "--keep-commits", "0", "--keep-for", "0s")
    check()
    assert_same("hudi-rs", hudi_rs_rows(path), model.rows)


def test_every_type_with_filters(weir, spark, outside, path):
    model = Model()
    steps = [step(model.upsert(typed(range(n, n + 150), 1, nulls=0.1))) for n in (0, 150, 500)]
    weir.apply(path, steps, BY_ID | {"iceberg": True}, FileBytes=20000)
    weir.write(path, model.upsert(typed(range(0, 650, 9), 2)))
    weir.run("compact", path)
    location = f"file://{path}/.hoodie/iceberg"
    assert_same("Spark", spark_rows(spark, location), model.rows)
    assert_same("DuckDB", outside.duckdb(location), model.rows)
    assert_same("Polars", outside.polars(location), model.rows)

    # pyiceberg turns a null list of structs into an empty one, in anybody's files.
    def without_lists_of_structs(rows):
        return [row | dict.fromkeys(("points", "singles", "deep")) for row in rows]

    got = outside.pyiceberg(location)
    assert_same("pyiceberg", without_lists_of_structs(got), without_lists_of_structs(model.rows))


def test_bounds_of_every_type_hide_no_row(weir, spark, outside, path):
    rows = typed([*range(12), 200], 1, nulls=0).select(["id", "ts", *FLAT]).to_pylist()
    for n, row in enumerate(rows[:-1]):
        row |= {"text": f"word{n}", "f32": n - 5.5, "f64": n - 5.5}
    table = pa.Table.from_pylist(rows, pa.schema({"id": pa.string(), "ts": pa.int64()} | FLAT))
    # Each row has a file of its own, so each value is a bound.
    config = BY_ID | {"partition_by": ["id"], "iceberg": True}
    weir.apply(path, [step(table)], config)
    location, rows = f"file://{path}/.hoodie/iceberg", rows_of(table)
    for name in FLAT.keys() - {"blob"}:
        value = rows[3][name]
        text = value.isoformat() if hasattr(value, "isoformat") else str(value)
        text = f"{value:f}" if isinstance(value, Decimal) else text
        literal = text if isinstance(value, int | float | Decimal) else f"'{text}'"
        where = f'"{name}" = {literal}'
        want = [row for row in rows if row[name] == value]
        assert_same(name, outside.pyiceberg(location, where), want)
        assert_same(name, outside.duckdb(location, where), want)
        assert_same(name, spark_rows(spark, location, where.replace('"', "`")), want)
    outside.check(spark, location, [rows[-1]], "i32 IS NULL")
    plan = "rows = {'n': [len(list(table.scan(\"text = 'word3'\").plan_files()))]}"
    assert outside.run(outside.opened(location) + plan) == [{"n": 1}]


def test_odd_partitions_and_a_table_without_rows(weir, spark, outside, tmp_path):
    model, path = Model(), tmp_path / "my \u00e9vents"
    location = f"file://{path}/.hoodie/iceberg"
    weir.apply(path, [step(events([], 1))], BY_ZONE | {"iceberg": True})
    outside.check(spark, location, [])
    zones = ["a/b \u00e9", "100%", "%41", "x#?y", "a:b+c", "", None]
    weir.write(path, model.upsert(events(range(7), 1).set_column(2, "zone", [zones])))
    outside.check(spark, location, model.rows)
    weir.write(path, model.delete(keys(range(7))), command="delete")
    outside.check(spark, location, [])


def test_a_column_that_spark_retypes_never_reads_as_nulls(weir, spark, outside, path):
    def numbered(ids, ts, kind):
        return events(ids, ts).append_column("n", pa.array(ids).cast(kind))

    model = Model()
    weir.write(path, numbered(range(9), 1, pa.int32()), *NEW, "--iceberg")
    model.upsert(numbered(range(9), 1, pa.float64()))
    spark.write(path, model.upsert(numbered([0], 2, pa.float64())))
    with pytest.raises(WeirError, match='changed the type of column "n"'):
        mirror_of(weir, path)
    weir.run("alter", path, "--rename", "n=m")
    weir.run("alter", path, "--rename", "m=n")
    outside.check(spark, mirror_of(weir, path), model.rows)


def test_it_catches_up_after_spark_and_after_a_move(weir, spark, outside, path):
    def with_tags(table):
        return table.append_column("tags", pa.array([["a", "b"]] * len(table)))

    model = Model()
    weir.write(path, model.upsert(with_tags(events(range(60), 1))), *NEW)
    location = mirror_of(weir, path)
    spark.write(path, model.upsert(with_tags(events(range(0, 90, 3), 2))))
    assert mirror_of(weir, path) == location
    newer = [row for row in model.rows if row["ts"] == 2]
    for read in (outside.pyiceberg, outside.duckdb, outside.polars):
        assert_same(read.__name__, read(location), model.rows)
        assert_same(read.__name__, read(location, "ts = 2"), newer)
    # Iceberg's Java reader fails on the two-level lists of Spark's own files.
    with pytest.raises(Exception, match="past page end"):
        spark_rows(spark, location)
    frame = spark.session.read.format("iceberg").load(location).drop("tags")
    assert_same("Spark", [row | {"tags": ["a", "b"]} for row in collect(frame)], model.rows)

    moved = shutil.move(path, path.with_name("moved"))
    weir.write(moved, model.upsert(with_tags(events(range(3), 3))))
    outside.check(spark, f"file://{moved}/.hoodie/iceberg", model.rows)


def test_another_engine_cannot_harm_the_table(weir, spark, outside, path):
    model = Model()
    weir.write(path, model.upsert(events(range(60), 1)), *NEW, "--iceberg")
    location = mirror_of(weir, path)
    frame = spark.session.read.format("iceberg").load(location).limit(1)
    frame.write.format("iceberg").mode("append").save(location)
    assert len(outside.pyiceberg(location)) == 61
    assert "another engine" in weir.write(path, model.upsert(events([1], 2)))["mirror_error"]
    outside.check(spark, location, model.rows)
    mirror_of(weir, path)
    assert "mirror_error" not in weir.write(path, model.upsert(events([2], 2)))

    iceberg = spark.session._jvm.org.apache.iceberg
    tables = iceberg.hadoop.HadoopTables(spark.session._jsc.hadoopConfiguration())
    with pytest.raises(Exception, match="GC is disabled"):
        tables.load(location).expireSnapshots().commit()
    tables.dropTable(location, True)
    weir.check(path, model.rows)
    weir.write(path, model.upsert(events([3], 2)))
    outside.check(spark, location, model.rows)


def test_on_minio(weir, spark_on_s3, s3, outside, monkeypatch):
    place, model = on_s3(s3), Model()
    odd = events(range(3), 1).set_column(2, "zone", pa.array(["a/b é", "", None]))
    weir.write(place.url, model.upsert(events(range(3, 90), 1)), *NEW, "--iceberg")
    weir.write(place.url, model.upsert(odd))
    weir.write(place.url, model.delete(keys(range(10, 20))), command="delete")
    properties = {
        "s3.endpoint": s3.endpoint,
        "s3.region": "us-east-1",
        "s3.access-key-id": ACCESS_KEY,
        "s3.secret-access-key": SECRET_KEY,
    }
    monkeypatch.setattr(outside, "properties", properties)
    secret = (
        f"CREATE SECRET (TYPE s3, KEY_ID '{ACCESS_KEY}', SECRET '{SECRET_KEY}', URL_STYLE 'path', "
        f"ENDPOINT '{s3.endpoint.removeprefix('http://')}', USE_SSL false, REGION 'us-east-1')"
    )
    outside.run(f"import duckdb\nrows = duckdb.sql({secret!r})")
    hadoop = spark_on_s3.session._jsc.hadoopConfiguration()
    hadoop.set("fs.s3.impl", "org.apache.hadoop.fs.s3a.S3AFileSystem")
    # Iceberg keeps the Hadoop settings that a session had at its first use.
    spark = Spark(spark_on_s3.session.newSession(), spark_on_s3.scratch)
    location = place.url.partition("?")[0] + "/.hoodie/iceberg"
    outside.check(spark, location, model.rows)
    empty = [row for row in model.rows if row["zone"] == ""]
    outside.check(spark, location, empty, "zone = ''")


@pytest.fixture(params=["glue", "rest"])
def catalog(request, s3, outside):
    """A catalog's URL for Weir, and code with which pyiceberg opens its entry as `table`."""
    with getattr(catalogs, request.param)() as endpoint:
        if request.param == "glue":
            url = f"glue://?table=lake.events&endpoint={endpoint}"
            settings = {
                "type": "glue",
                "glue.endpoint": endpoint,
                "glue.region": "us-east-1",
                "glue.access-key-id": ACCESS_KEY,
                "glue.secret-access-key": SECRET_KEY,
            }
        else:
            url = f"{endpoint}?table=lake.events"
            settings = {"type": "rest", "uri": endpoint}
        opened = (
            "from pyiceberg.catalog import load_catalog\n"
            f"catalog = load_catalog('test', **{settings!r})\n"
            "table = catalog.load_table('lake.events')\n"
        )
        yield url, opened


def test_each_commit_moves_the_catalogs_entry(weir, outside, catalog, path):
    (url, opened), model = catalog, Model()

    def write(table, *flags):
        assert "mirror_error" not in weir.write(path, model.upsert(table), *flags)

    def check():
        assert_same("pyiceberg", outside.run(opened + "rows = table.scan().to_arrow()"), model.rows)
        assert outside.run(opened + "rows = {'n': [len(table.snapshots())]}") == [{"n": 1}]

    write(events(range(30), 1), *NEW, "--catalog", url)
    check()
    with ThreadPoolExecutor(4) as rivals:
        list(rivals.map(write, [events(range(n, n + 5), 2) for n in range(0, 80, 5)]))
    check()
    write(events(range(80), 3).append_column("n", pa.array(range(80))))
    weir.run("clean", path, "--keep-commits", "0", "--keep-for", "0s")
    check()
    shutil.rmtree(path / ".hoodie" / "iceberg" / "manifests")
    write(events([1], 4))
    check()

    other = path.with_name("other")
    weir.write(other, events([1], 1), *NEW)
    with pytest.raises(WeirError, match="another table under that name"):
        mirror_of(weir, other, "--catalog", url)
    check()

    # For Glue pyiceberg deletes the files itself, and is stopped. A REST server heeds gc.enabled.
    with suppress(ReaderError):
        outside.run(opened + "catalog.purge_table('lake.events')\nrows = {}")
    with pytest.raises(ReaderError, match="NoSuchTable"):
        check()
    weir.check(path, model.rows)
    write(events([2], 4))
    check()


def test_the_snippets_of_the_querying_page(weir, spark, outside, path):
    rides = pa.table({"id": ["a", "b"], "city": ["Oslo", "Lima"]})
    weir.write(path, rides, "--key", "id", "--partition-by", "city", "--iceberg")
    weir.write(path, rides)
    all_snippets = snippets("python", path)
    assert len(all_snippets) == 8
    for code in all_snippets:
        if "spark." in code:
            names = {"spark": spark.session}
            exec(code, names)
            rows = collect(names["rows"])
        else:
            rows = outside.run(code)
        assert rows == [{"id": "a", "city": "Oslo"}], code
