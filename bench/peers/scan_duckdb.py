"""Time DuckDB's scan of every column of the Parquet files that a job's file lists."""

import statistics
import timeit
from pathlib import Path

import duckdb

from driver import Job, answer


def scan(job: Job) -> dict[str, float]:
    files = Path(job.file).read_text().splitlines()
    query = "SELECT max(hash(COLUMNS(*))) FROM read_parquet(?)"
    times = timeit.repeat(lambda: duckdb.execute(query, [files]).fetchall(), number=1, repeat=5)
    return {"Seconds": statistics.median(times)}


if __name__ == "__main__":
    answer(scan)
