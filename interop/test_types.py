"""Other engines read the Parquet that Weir builds and edits."""

import math
from contextlib import contextmanager
from datetime import datetime

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyspark.sql import functions as sql

from engines import WeirError, collect, hudi_rs_rows, index, latest_files, step
from model import Model, assert_same, rows_of, spell
from samples import BY_ID, EVENTS, FLAT, events, keys, typed


def edited(weir, path, codec="zstd", distinct=10**9, group_bytes=100_000):
    """Loads a table of every type, then replaces, drops and appends rows."""
    model = Model()
    steps = [
        step(model.upsert(typed(range(900), 1, distinct))),
        step(model.upsert(typed([*range(0, 900, 37), *range(900, 950)], 2, distinct))),
        step(model.delete(keys([*range(5, 950, 41), *range(600, 700)])), delete=True),
        step(model.upsert(typed([1, 250, 899, *range(950, 1000)], 3))),
    ]
    results = weir.apply(
        path, steps, BY_ID, Compression=codec, PageBytes=512, RowGroupBytes=group_bytes
    )
    assert all(result["bytes_copied"] > 0 for result in results[1:])
    return model


def chunks(path):
    for file in latest_files(path):
        footer = pq.read_metadata(file)
        for group in map(footer.row_group, range(footer.num_row_groups)):
            yield from map(group.column, range(group.num_columns))


def assert_parquet_readers_agree(path, rows):
    files = latest_files(path)
    tables = [pq.ParquetFile(file, page_checksum_verification=True).read() for file in files]
    assert_same("pyarrow", rows_of(pa.concat_tables(tables)), rows)
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as db:
        db.execute("set TimeZone = 'UTC'")
        table = db.read_parquet([str(file) for file in files]).to_arrow_table()
    assert_same("DuckDB", rows_of(table), rows)


@pytest.mark.parametrize(
    ("codec", "distinct"), [("zstd", 10**9), ("snappy", 7), ("gzip", 60), ("none", 10**9)]
)
def test_every_type_after_edits(weir, agree, path, codec, distinct):
    model = edited(weir, path, codec, distinct)
    assert {c.compression for c in chunks(path)} == {codec.upper().replace("NONE", "UNCOMPRESSED")}
    assert sum(c.path_in_schema == "id" for c in chunks(path)) > 2
    assert_parquet_readers_agree(path, model.rows)
    agree(path, model.rows)


def test_every_encoding_at_default_sizes(weir, agree, path):
    count = 30_000
    table = pa.table(
        {
            "id": [f"{n:09}" for n in range(count)],
            "ts": range(count),
            "i32": pa.array([(2**31 - 1 - n) * (-1) ** n for n in range(count)], pa.int32()),
            "i64": [(2**63 - 1 - n) * (-1) ** n for n in range(count)],
            "wraps32": pa.array([(n - 9000) % 2**32 - 2**31 for n in range(count)], pa.int32()),
            "wraps64": [(n - 9000) % 2**64 - 2**63 for n in range(count)],
            "text": [f"{n * 2654435761 % 2**32:x}" * (n % 9) for n in range(count)],
            "few": [None if n < 25_000 else ["", "a"][n % 2] for n in range(count)],
        }
    )
    model = Model()
    weir.write(path, model.upsert(table), "--key", "id", "--order-by", "ts")
    moved = table.slice(0, 50).set_column(0, "id", table["id"].take(list(range(29_000, 0, -580))))
    weir.write(path, model.upsert(moved.set_column(1, "ts", pa.array([2**63 - 1] * 50))))
    weir.write(path, model.delete(table.slice(100, 300).select(["id"])), command="delete")
    assert {encoding for c in chunks(path) for encoding in c.encodings} >= {
        "RLE_DICTIONARY",
        "DELTA_BINARY_PACKED",
        "DELTA_LENGTH_BYTE_ARRAY",
        "DELTA_BYTE_ARRAY",
    }
    assert_parquet_readers_agree(path, model.rows)
    agree(path, model.rows)


def test_empty_table_and_zero_row_file(weir, spark, agree, path):
    weir.apply(path, [step(events([], 1))], BY_ID)
    agree(path, [])
    weir.apply(path, [step(events(range(5), 1)), step(keys(range(5)), delete=True)], BY_ID)
    assert [pq.read_metadata(file).num_rows for file in latest_files(path)] == [0]
    assert_parquet_readers_agree(path, [])
    agree(path, [])
    model = Model()
    spark.write(path, model.upsert(events(range(3), 2)), index("BLOOM"))
    weir.write(path, model.upsert(events(range(2, 6), 3)))
    agree(path, model.rows)


def test_timestamps_without_a_zone(weir, spark, path):
    """hudi-rs 0.5 cannot read this type."""
    times = [datetime(2031, 3, 5, 6, 7, 8, 9), None, datetime(1950, 1, 1)]
    model = Model()
    weir.apply(path, [step(model.upsert(events(range(3), 1).append_column("at", [times])))], BY_ID)
    spark.write(path, model.upsert(events([1], 2).append_column("at", [times[:1]])))
    assert_same("Spark", spark.rows(path), model.rows)
    weir.check(path, model.rows)


def test_nanoseconds_and_unsigned_integers(weir, spark, agree, path):
    given = {f"u{bits}": pa.type_for_alias(f"uint{bits}") for bits in (8, 16, 32, 64)}
    given["at"] = pa.timestamp("ns", "UTC")
    stored = {"u8": pa.int32(), "u16": pa.int32(), "u32": pa.int64(), "u64": pa.int64()}
    stored["at"] = pa.timestamp("us", "UTC")
    edges = {f"u{bits}": [0, 2**bits - 1, None] for bits in (8, 16, 32)}
    edges |= {"u64": [0, 2**63 - 1, None], "at": [-1000, 1930435200123456000, None]}

    def rows(ids, ts, **changes):
        columns = {name: pa.array(v, given[name]) for name, v in (edges | changes).items()}
        return pa.table(events(ids, ts).to_pydict() | columns)

    model, schema = Model(), pa.schema([*EVENTS, *stored.items()])
    weir.write(path, rows([0, 1, 2], 1), "--key", "id", "--order-by", "ts")
    model.upsert(rows([0, 1, 2], 1).cast(schema))
    agree(path, model.rows)
    spark.write(path, model.upsert(rows([2, 3, 4], 2).cast(schema)))
    weir.write(path, rows([4, 5, 6], 3))
    model.upsert(rows([4, 5, 6], 3).cast(schema))
    with pytest.raises(WeirError, match='"u64"'):
        weir.write(path, rows([0, 1, 7], 4, u64=[0, 2**63, 0]))
    weir.write(path, rows([0, 1, 7], 4, at=[0, 1999, -1]))
    model.upsert(rows([0, 1, 7], 4, at=[0, 1000, -1000]).cast(schema))
    agree(path, model.rows)


@contextmanager
def three_level_lists(spark):
    """As spark.hadoop.parquet.avro.write-old-list-structure=false at start-up."""
    hadoop = spark.session.sparkContext._jsc.hadoopConfiguration()
    hadoop.set("parquet.avro.write-old-list-structure", "false")
    yield
    hadoop.unset("parquet.avro.write-old-list-structure")


def test_spark_rewrites_every_type_and_weir_edits_the_result(weir, spark, agree, path):
    model = edited(weir, path)
    with three_level_lists(spark):
        spark.write(path, model.upsert(typed([2, 300, *range(990, 1010)], 4)))
    agree(path, model.rows)
    weir.write(path, model.upsert(typed([3, 301, *range(1005, 1020)], 5)))
    agree(path, model.rows)


def spark_order(value):
    """Spark puts NaN above every number."""
    return (True, 0) if isinstance(value, float) and math.isnan(value) else (False, value)


def column(rows, name):
    return sorted((row[name] for row in rows if row[name] is not None), key=spark_order)


def test_filters_that_skip_pages_and_row_groups(weir, spark, path):
    rows = edited(weir, path).rows
    frame = spark.read(path)
    for name in ["id", *FLAT]:
        values = [v for v in column(rows, name) if v == v]
        low, high = values[0], values[-1]
        for wanted in (low, high):
            got = collect(frame.where(sql.col(name) == sql.lit(wanted)).select("id", "numbers"))
            want = [{"id": r["id"], "numbers": r["numbers"]} for r in rows if r[name] == wanted]
            assert_same(f"Spark, {name} = {wanted!r:.40}", got, want)
    for name in ["void", "i64", "text"]:
        nulls = sum(row[name] is None for row in rows)
        assert frame.where(f"{name} is null").count() == nulls
        assert frame.where(f"{name} is not null").count() == len(rows) - nulls


def test_filters_find_nan(weir, spark, path):
    """Parquet's bounds leave NaN out. Spark ranks NaN highest yet prunes by them."""
    nans = sum(map(math.isnan, column(edited(weir, path).rows, "f64")))
    assert nans > 0
    assert spark.read(path).where("isnan(f64)").count() == nans
    with spark.settings({"spark.sql.parquet.filterPushdown": "false"}):
        assert spark.read(path).where("f64 > double('Infinity')").count() == nans


def test_aggregates_from_footers(weir, spark, path):
    # Spark declines to answer from a footer if a whole row group is null.
    rows = edited(weir, path, group_bytes=400_000).rows
    names = ["flag", "i32", "i64", "day"]
    pushdown = {"spark.sql.parquet.aggregatePushdown": "true"}
    with spark.settings(pushdown | {"spark.sql.sources.useV1SourceList": ""}):
        frame = spark.session.read.parquet(*map(str, latest_files(path)))
        query = frame.select([f(name) for name in names for f in (sql.min, sql.max, sql.count)])
        assert "PushedAggregation: [MIN(" in query._jdf.queryExecution().toString()
        got = list(query.collect()[0])
    columns = [column(rows, name) for name in names]
    assert got == [answer for c in columns for answer in (c[0], c[-1], len(c))]

    with duckdb.connect(config={"autoinstall_known_extensions": False}) as db:
        files = db.read_parquet([str(file) for file in latest_files(path)])
        for name in FLAT.keys() - {"at"}:
            values = column(rows, name)
            answer = files.aggregate(f"min({name}), max({name}), count({name})").fetchall()[0]
            assert spell(list(answer)) == spell([values[0], values[-1], len(values)]), name


def test_column_statistics_of_a_metadata_table_built_over_weir_files(weir, spark, path):
    model = Model()
    long = events(range(4), 1).set_column(3, "v", [["z" * 5000, "\U0010ffff" * 99, "", None]])
    weir.apply(path, [step(model.upsert(long))], BY_ID)
    with_statistics = {"hoodie.metadata.enable": "true"}
    spark.write(path, model.upsert(events([9], 1)), index("SIMPLE"), with_statistics)
    assert (path / ".hoodie/metadata/column_stats").is_dir()
    for row in model.rows:
        found = spark.read(path).where(sql.col("v").eqNullSafe(row["v"]))
        assert_same("Spark", collect(found), [row])
    assert_same("hudi-rs", hudi_rs_rows(path), model.rows)
