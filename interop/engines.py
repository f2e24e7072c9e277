"""Weir, Spark and hudi-rs behind small wrappers that take and give Arrow tables."""

import base64
import json
import subprocess
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import hudi
import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import DataFrame, SparkSession

from model import Row, assert_same, rows_of
from services import HUDI_WRITE_OPTIONS

ROOT = Path(__file__).resolve().parent.parent
Location = Path | str

# Makes Spark clean and archive after each commit.
EAGER_UPKEEP = {
    "hoodie.clean.commits.retained": "1",
    "hoodie.keep.min.commits": "2",
    "hoodie.keep.max.commits": "3",
    "hoodie.commits.archival.batch": "1",
}


class WeirError(Exception):
    """A program failed. The message is its standard error."""


def as_file(table: pa.Table, directory: Path) -> str:
    path = directory / f"{uuid.uuid4()}.parquet"
    pq.write_table(table, path)
    return str(path)


def step(table: pa.Table, delete: bool = False, minutes_ago: int = 0) -> dict[str, Any]:
    """One write of a plan for `Weir.apply`."""
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as stream:
        stream.write_table(table)
    rows = base64.b64encode(sink.getvalue()).decode()
    return {"Rows": rows, "Delete": delete, "MinutesAgo": minutes_ago}


@dataclass(frozen=True)
class Weir:
    """The weir command, and the driver for options that only the library has."""

    programs: Path

    def start(self, program: str, *args: Location, **streams: Any) -> "subprocess.Popen[bytes]":
        return subprocess.Popen([self.programs / program, *args], **streams)

    def run(self, *args: Location, program: str = "weir", stdin: bytes = b"") -> bytes:
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        with self.start(program, *args, **pipes) as process:
            output, errors = process.communicate(stdin)
        if process.returncode:
            raise WeirError(errors.decode())
        return output

    def write(self, url: Location, table: pa.Table, *flags: str, command: str = "upsert") -> Any:
        return json.loads(self.run(command, url, as_file(table, self.programs), "--json", *flags))

    def apply(
        self, url: Location, steps: Sequence[Any], config: Mapping[str, Any], **options: Any
    ) -> list[Any]:
        """Commit each step. The last two are table.Config and table.Options as JSON."""
        plan = {"URL": str(url), "Config": config, "Options": options, "Writes": steps}
        output = self.run("apply", program="driver", stdin=json.dumps(plan).encode())
        return [json.loads(line) for line in output.splitlines()]

    def rows(self, url: Location, *flags: str) -> list[Row]:
        output = self.run("scan", url, "--format", "parquet", *flags)
        return rows_of(pq.read_table(pa.BufferReader(output)))

    def check(self, url: Location, want: Sequence[Row]) -> None:
        assert_same("Weir", self.rows(url), want)
        self.run("verify", url)


@dataclass(frozen=True)
class Spark:
    session: SparkSession
    scratch: Path

    @contextmanager
    def settings(self, values: Mapping[str, str]) -> Iterator[None]:
        for name, value in values.items():
            self.session.conf.set(name, value)
        try:
            yield
        finally:
            for name in values:
                self.session.conf.unset(name)

    def read(self, url: Location, options: Mapping[str, str] | None = None) -> DataFrame:
        return self.session.read.format("hudi").options(**(options or {})).load(str(url))

    def rows(self, url: Location, options: Mapping[str, str] | None = None) -> list[Row]:
        return collect(self.read(url, options))

    def write(self, url: Location, table: pa.Table, *options: Mapping[str, str]) -> None:
        """Append with the settings that a job needs beside Weir, and then the given ones."""
        self.save(url, self.session.read.parquet(as_file(table, self.scratch)), *options)

    def save(self, url: Location, frame: DataFrame, *options: Mapping[str, str]) -> None:
        writer = frame.write.format("hudi").mode("append")
        for more in (HUDI_WRITE_OPTIONS, *options):
            writer = writer.options(**more)
        writer.save(str(url))


def collect(frame: DataFrame) -> list[Row]:
    # Spark 3.5 has no public way to Arrow, and collect() shifts timestamps to the local zone.
    batches = frame._collect_as_arrow()
    return rows_of(pa.Table.from_batches(batches)) if batches else []


def hudi_rs_batches(url: Location) -> list[pa.RecordBatch]:
    # The query of a URL is for Weir. hudi-rs takes the server from the environment.
    return list(hudi.HudiTable(str(url).partition("?")[0]).read())


def hudi_rs_rows(url: Location) -> list[Row]:
    batches = hudi_rs_batches(url)
    return [row for batch in batches for row in rows_of(pa.Table.from_batches([batch]))]


def operation(name: str) -> dict[str, str]:
    return {"hoodie.datasource.write.operation": name}


def index(kind: str) -> dict[str, str]:
    # With small files topped up, a key that the index misses can merge by luck.
    return {"hoodie.index.type": kind, "hoodie.parquet.small.file.limit": "0"}


def new_table(key: str = "id", partition: str = "", order_by: str = "ts") -> dict[str, str]:
    """The options with which Spark creates a table."""
    options = {
        "hoodie.table.name": "events",
        "hoodie.datasource.write.recordkey.field": key,
        "hoodie.datasource.write.partitionpath.field": partition,
        "hoodie.datasource.write.precombine.field": order_by,
    }
    return {name: value for name, value in options.items() if value}


def latest_files(table: Path) -> list[Path]:
    """The live base files, as hudi-rs finds them."""
    slices = hudi.HudiTable(str(table)).get_file_slices()
    return [table / s.base_file_relative_path() for s in slices]
