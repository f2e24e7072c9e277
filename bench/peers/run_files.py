"""A CSV or Parquet file to delta-rs, through the reader that the argument names."""

import sys
import time
from typing import Any

import pyarrow as pa
from pyarrow import csv, parquet

from driver import Job, answer
from run_delta import read, write
from run_duckdb import database


def rows_of(reader: str, file: str) -> Any:
    is_csv = file.endswith(".csv")
    if reader == "duckdb":
        relation = database.read_csv(file) if is_csv else database.read_parquet(file)
        return relation.to_arrow_reader(1 << 16)
    if reader == "pyarrow":
        return csv.read_csv(file) if is_csv else parquet.read_table(file)
    if is_csv:
        return csv.open_csv(file)
    source = parquet.ParquetFile(file)
    return pa.RecordBatchReader.from_batches(source.schema_arrow, source.iter_batches())


def handle(job: Job) -> dict[str, Any]:
    if job.op == "save":  # the job's table is the file to make
        save = csv.write_csv if job.table.endswith(".csv") else parquet.write_table
        save(job.rows(), job.table)
        return {}
    if job.op == "read":
        job.export(read(job))
        return {}
    start = time.perf_counter()
    write(job, rows_of(sys.argv[1], job.file))
    return {"Seconds": time.perf_counter() - start}


answer(handle)
