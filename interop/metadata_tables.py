"""Tables that Spark makes with its metadata table, and rows whose bounds keep moving."""

import shutil
import tempfile
from collections.abc import Iterable, Mapping
from decimal import Decimal
from pathlib import Path

import pyarrow as pa

import services
from engines import ROOT, Location, Spark, as_file, new_table
from samples import events

# The timeline server would open a port. It changes nothing that is stored.
NO_SERVER = {"hoodie.embed.timeline.server": "false"}
MERGE_ON_READ = {"hoodie.datasource.write.table.type": "MERGE_ON_READ"}
RECORD_INDEX = {
    "hoodie.index.type": "GLOBAL_RECORD_LEVEL_INDEX",
    "hoodie.metadata.global.record.level.index.enable": "true",
}


def version(number: int) -> dict[str, str]:
    return {"hoodie.write.table.version": str(number), "hoodie.write.auto.upgrade": "false"}


def append(spark: Spark, url: Location, rows: pa.Table, options: Mapping[str, str]) -> None:
    """Write with these options and no others."""
    frame = spark.session.read.parquet(as_file(rows, spark.scratch))
    frame.write.format("hudi").mode("append").options(**options).save(str(url))


def with_every_type(table: pa.Table, numbers: Iterable[int]) -> pa.Table:
    """Add a column of each type that statistics cover, and a list, which they do not."""
    values = list(numbers)
    columns = {
        "flag": pa.array([n % 2 == 0 for n in values]),
        "i32": pa.array(values, pa.int32()),
        "f32": pa.array(values, pa.float32()),
        "f64": pa.array(values, pa.float64()),
        "cents": pa.array([Decimal(n) / 4 for n in values], pa.decimal128(7, 2)),
        "huge": pa.array([Decimal(-n) for n in values], pa.decimal128(38, 10)),
        "day": pa.array(values, pa.int32()).cast(pa.date32()),
        "at": pa.array(values, pa.int64()).cast(pa.timestamp("us", "UTC")),
        "blob": pa.array([bytes([n % 256]) for n in values]),
        "none": pa.array([None] * len(values), pa.string()),
        "numbers": pa.array([[n] for n in values]),
    }
    for name, column in columns.items():
        table = table.append_column(name, column)
    return table


def make_testdata(spark: Spark) -> None:
    """Rewrite the tables of internal/metatable, whose tests have no JVM."""
    # Hudi's plans hold absolute paths. A mount keeps this machine's out of them.
    mounted = spark.scratch / "tables"
    mounted.mkdir()
    hadoop = spark.session.sparkContext._jsc.hadoopConfiguration()
    hadoop.set("fs.viewfs.mounttable.lake.link./tables", mounted.as_uri())
    common = NO_SERVER | new_table(partition="zone") | {"hoodie.index.bloom.num_entries": "20"}
    compacting = {"hoodie.metadata.compact.max.delta.commits": "3"}
    for name, options, commits in [
        ("v9", {}, 2),
        ("v8", version(8), 1),
        ("v6", version(6) | compacting, 3),
        ("record_index", RECORD_INDEX, 1),
        ("merge_on_read", MERGE_ON_READ, 2),
    ]:
        for ts in range(1, commits + 1):
            rows = events(range(6), ts)
            if name.startswith("v"):
                rows = with_every_type(rows, range(6))
            append(spark, f"viewfs://lake/tables/{name}", rows, common | options)
        for checksum in list(mounted.rglob("*.crc")):
            checksum.unlink()
        shutil.make_archive(str(ROOT / "internal/metatable/testdata" / name), "zip", mounted / name)


# Run as: PYTHONPATH=scripts python interop/metadata_tables.py
if __name__ == "__main__":
    with services.spark() as session, tempfile.TemporaryDirectory() as scratch:
        make_testdata(Spark(session, Path(scratch)))
