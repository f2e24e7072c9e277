"""What the Python peers share: one job a line in, one line of JSON out."""

import json
import os
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import pyarrow as pa


@dataclass(frozen=True)
class Job:
    op: str
    table: str
    file: str
    codec: str
    key: list[str]
    order_by: list[str]
    partition_by: list[str]

    def rows(self) -> pa.Table:
        with pa.OSFile(self.file) as source:
            return pa.ipc.open_file(source).read_all()

    def export(self, rows: pa.RecordBatchReader) -> None:
        with pa.ipc.new_file(self.file, rows.schema) as sink:
            for batch in rows:
                sink.write_batch(batch)

    def newer(self) -> str | None:
        """The condition under which a source row replaces its target."""
        return " AND ".join(f"source.{c} >= target.{c}" for c in self.order_by) or None


def answer(handle: Callable[[Job], dict[str, Any]]) -> None:
    for line in sys.stdin:
        op, table, file, codec, *lists = line.rstrip("\n").split("\t")
        key, order_by, partition_by = (names.split(",") if names else [] for names in lists)
        reply = handle(Job(op, table, file, codec, key, order_by, partition_by))
        print(json.dumps(reply), flush=True)


def serve(
    write: Callable[[Job, pa.Table], None], read: Callable[[Job], pa.RecordBatchReader]
) -> None:
    """Answer jobs for a peer that takes and returns Arrow data."""

    def handle(job: Job) -> dict[str, Any]:
        if job.op == "read":
            job.export(read(job))
            return {}
        rows = job.rows()
        start = time.perf_counter()
        write(job, rows)
        return {"Seconds": time.perf_counter() - start}

    answer(handle)


def storage_options(job: Job) -> dict[str, str] | None:
    if not job.table.startswith("s3://"):
        return None
    return {name: value for name, value in os.environ.items() if name.startswith("AWS_")}
