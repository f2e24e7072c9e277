"""A CSV, JSON Lines or Parquet file to delta-rs, through the reader that the argument names."""

import sys
import time
from typing import Any

import pyarrow as pa
from pyarrow import csv, json, parquet

from driver import Job, answer
from run_delta import read, write
from run_duckdb import database


def rows_of(reader: str, file: str) -> Any:
    kind = file.rpartition(".")[2]
    if reader == "duckdb":
        return database.from_query(f"FROM '{file}'").to_arrow_reader(1 << 16)
    if reader == "pyarrow":
        whole = {"csv": csv.read_csv, "jsonl": json.read_json, "parquet": parquet.read_table}
        return whole[kind](file)
    if kind != "parquet":
        return csv.open_csv(file) if kind == "csv" else json.open_json(file)
    source = parquet.ParquetFile(file)
    return pa.RecordBatchReader.from_batches(source.schema_arrow, source.iter_batches())


def save(rows: pa.Table, file: str) -> None:
    if file.endswith(".csv"):
        csv.write_csv(rows, file)
    elif file.endswith(".jsonl"):  # which pyarrow cannot write
        database.from_arrow(rows).query("rows", f"COPY rows TO '{file}' (FORMAT json)")
    else:
        parquet.write_table(rows, file)


def handle(job: Job) -> dict[str, Any]:
    if job.op == "save":  # the job's table is the file to make
        save(job.rows(), job.table)
        return {}
    if job.op == "read":
        job.export(read(job))
        return {}
    start = time.perf_counter()
    write(job, rows_of(sys.argv[1], job.file))
    return {"Seconds": time.perf_counter() - start}


answer(handle)
