"""Recipes for the tables that Spark jobs leave behind."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from datetime import date
from decimal import Decimal

import pyarrow as pa
from pyspark.sql import functions as sql

from engines import EAGER_UPKEEP, Location, Spark, as_file, new_table, operation
from model import Model
from samples import EVENTS, POINT, events
from services import HUDI_WRITE_OPTIONS

WRITE = "hoodie.datasource.write."
COMPLEX = {WRITE + "keygenerator.class": "org.apache.hudi.keygen.ComplexKeyGenerator"}
ESCAPED = {WRITE + "hive_style_partitioning": "true", WRITE + "partitionpath.urlencode": "true"}
ZONED = new_table(partition="zone")
UNPACKED = {"hoodie.parquet.small.file.limit": "0"}


def version(number: int) -> dict[str, str]:
    """Without this, Spark upgrades the table to its own version."""
    return {"hoodie.write.table.version": str(number)}


def with_parts(ids: Iterable[int], ts: int) -> pa.Table:
    """Events with columns for keys and partitions, which depend on the id alone."""
    ids = list(ids)
    parts = {
        "day": [date(2031, 3, 1 + n % 2) for n in ids],
        "millis": [1930435200000 + n % 2 * 9 * 3_600_000 + n for n in ids],
        "sent": [f"2031-03-05T{6 + n % 2 * 3:02}:00:{n:02}+0000" for n in ids],
        "price": pa.array([Decimal(n) / 2 for n in ids], pa.decimal128(7, 2)),
        "note": [["a/b:c", "p,q"][n % 2] for n in ids],
    }
    return pa.table(events(ids, ts).to_pydict() | parts)


NESTED = pa.schema(
    [
        *EVENTS,
        ("price", pa.decimal128(7, 2)),
        ("at", pa.timestamp("us", "UTC")),
        ("tags", pa.list_(pa.string())),
        ("grid", pa.list_(pa.list_(pa.int64()))),
        ("points", pa.list_(POINT)),
        ("singles", pa.list_(pa.struct({"n": pa.int32()}))),
        ("labels", pa.map_(pa.string(), pa.list_(pa.int32()))),
    ]
)


def nested(ids: Iterable[int], ts: int) -> pa.Table:
    """No list has a null element, which Spark's two-level lists cannot hold."""
    rows = events(ids, ts).to_pylist()
    for n, row in enumerate(rows):
        lists = {
            "tags": ["t", ""],
            "grid": [[ts], []],
            "points": [{"x": n, "label": None}],
            "singles": [{"n": ts}, {"n": None}],
            "labels": [("a", [n])],
        }
        row |= {"price": Decimal(ts) / 4, "at": 1930435200000000 + n}
        row |= (lists, {name: [] for name in lists}, {})[n % 3]
    return pa.Table.from_pylist(rows, NESTED)


class Job:
    """Writes one recipe's table, and keeps its model."""

    def __init__(self, spark: Spark, url: Location, recipe: "Recipe") -> None:
        self.spark, self.url, self.recipe, self.model = spark, url, recipe, Model()

    def write(self, ids: Iterable[int], ts: int, *options: Mapping[str, str]) -> None:
        rows = self.model.upsert(self.recipe.rows(ids, ts))
        frame = self.spark.session.read.parquet(as_file(rows, self.spark.scratch))
        for name, default in self.recipe.required:
            frame = frame.withColumn(name, sql.coalesce(name, sql.lit(default)))
        self.spark.save(self.url, frame, self.recipe.options, *options)


def load(job: Job) -> None:
    job.write(range(6), 1)


def bulk_load(job: Job) -> None:
    job.write(range(6), 1, operation("bulk_insert"))


def many_commits(job: Job) -> None:
    load(job)
    for ts in range(2, 6):
        job.write([1], ts, EAGER_UPKEEP)


def replace_groups(job: Job) -> None:
    load(job)
    job.model.drop("zone", "north")
    job.write([0, 9], 2, operation("insert_overwrite"))
    job.model.drop("zone", "east")
    job.write([], 3, operation("delete_partition"), {WRITE + "partitions.to.delete": "east"})


def run_clustering(job: Job, step: str) -> None:
    with job.spark.settings(HUDI_WRITE_OPTIONS):
        job.spark.session.sql(f"call run_clustering(path => '{job.url}', op => '{step}')").collect()


def plan_clustering(job: Job) -> None:
    load(job)
    job.write([6], 2, UNPACKED)
    run_clustering(job, "schedule")


def cluster(job: Job) -> None:
    plan_clustering(job)
    run_clustering(job, "execute")


@dataclass(frozen=True)
class Recipe:
    options: Mapping[str, str]
    history: Callable[[Job], None] = load
    rows: Callable[[Iterable[int], int], pa.Table] = events
    # Columns to make required, each with a value of its type.
    required: tuple[tuple[str, object], ...] = ()


BY_TIME = {
    WRITE + "keygenerator.class": "org.apache.hudi.keygen.TimestampBasedKeyGenerator",
    "hoodie.keygen.timebased.output.dateformat": "yyyy/MM/dd",
    "hoodie.keygen.timebased.timezone": "America/Los_Angeles",
}
FROM_MILLIS = {"hoodie.keygen.timebased.timestamp.type": "EPOCHMILLISECONDS"}
FROM_TEXT = {
    "hoodie.keygen.timebased.timestamp.type": "DATE_STRING",
    "hoodie.keygen.timebased.input.dateformat": "yyyy-MM-dd'T'HH:mm:ssZ",
}
OLD_COMPLEX = COMPLEX | version(8) | {"hoodie.write.complex.keygen.validation.enable": "false"}
BARE = {"hoodie.write.complex.keygen.new.encoding": "true"}

RECIPES = {
    "v6": Recipe(new_table() | version(6), many_commits),
    "v8": Recipe(ZONED | version(8)),
    "archived": Recipe(new_table(), many_commits),
    "nested": Recipe(new_table(), rows=nested, required=(("id", ""), ("ts", 0), ("v", ""))),
    "bulk": Recipe(new_table(), bulk_load, nested),
    "replaced": Recipe(ZONED, replace_groups),
    "clustered": Recipe(new_table(), cluster),
    "complex": Recipe(new_table("id,price,day,note", "day,note") | ESCAPED, rows=with_parts),
    "complex_prefixed": Recipe(new_table(partition="day") | OLD_COMPLEX, rows=with_parts),
    "complex_bare": Recipe(new_table(partition="day") | OLD_COMPLEX | BARE, rows=with_parts),
    "timestamp": Recipe(new_table(partition="sent") | BY_TIME | FROM_TEXT, rows=with_parts),
}
BY_MILLIS = Recipe(new_table(partition="millis") | BY_TIME | FROM_MILLIS, rows=with_parts)
PENDING_CLUSTERING = Recipe(new_table(), plan_clustering)
WITH_METADATA = Recipe(new_table() | {"hoodie.metadata.enable": "true"})


def insert_twice(job: Job) -> None:
    """Leaves two rows each of events 1 and 2; the model has one."""
    load(job)
    job.write([1], 1, operation("insert"))
    job.write([2], 1, operation("insert"), UNPACKED)


DUPLICATES = Recipe(new_table(), insert_twice)


def build(spark: Spark, url: Location, recipe: Recipe) -> Job:
    job = Job(spark, url, recipe)
    recipe.history(job)
    return job
