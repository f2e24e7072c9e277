"""Rewrites testdata/spark: tables made by Spark, for the Go tests that have no JVM.

Each zip holds one table in table/, and its rows as an Arrow stream in rows.arrows.
Run as: PYTHONPATH=scripts python interop/make_testdata.py
"""

import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

import services
from engines import ROOT, Spark
from samples import events
from spark_tables import DUPLICATES, PENDING_CLUSTERING, RECIPES, WITH_METADATA, Recipe, build

TARGET = ROOT / "testdata" / "spark"
TABLES = RECIPES | {
    "pending_clustering": PENDING_CLUSTERING,
    "duplicates": DUPLICATES,
    "metadata": WITH_METADATA,
}
SMALL_FILES = {
    "hoodie.index.bloom.num_entries": "20",
    "hoodie.metadata.index.column.stats.enable": "false",
    "hoodie.metadata.index.partition.stats.enable": "false",
}


def make(spark: Spark, name: str, recipe: Recipe, mounted: Path) -> None:
    small = replace(recipe, options={**recipe.options, **SMALL_FILES})
    rows = build(spark, f"viewfs://lake/tables/{name}/table", small).model.rows
    if recipe is DUPLICATES:
        rows += events([1, 2], 1).to_pylist()
    table = pa.Table.from_pylist(rows, recipe.rows([0], 0).schema)
    with pa.ipc.new_stream(str(mounted / name / "rows.arrows"), table.schema) as stream:
        stream.write_table(table)
    for checksum in list(mounted.rglob("*.crc")):
        checksum.unlink()
    shutil.make_archive(str(TARGET / name), "zip", mounted / name)


def make_all(spark: Spark) -> None:
    # Hudi's plans hold absolute paths. A mount keeps this machine's out of them.
    mounted = spark.scratch / "tables"
    mounted.mkdir()
    hadoop = spark.session.sparkContext._jsc.hadoopConfiguration()
    hadoop.set("fs.viewfs.mounttable.lake.link./tables", mounted.as_uri())
    shutil.rmtree(TARGET, ignore_errors=True)
    for name, recipe in TABLES.items():
        make(spark, name, recipe, mounted)


if __name__ == "__main__":
    with services.spark() as session, tempfile.TemporaryDirectory() as scratch:
        make_all(Spark(session, Path(scratch)))
