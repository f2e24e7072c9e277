"""Time a look-up and the exports of a table's rows, by DuckDB and by delta-rs."""

import statistics
import timeit
from collections.abc import Callable
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
from deltalake import DeltaTable, QueryBuilder, WriterProperties, write_deltalake

from driver import Job, answer


def save(rows: pa.RecordBatchReader, path: str) -> None:
    with pa.ipc.new_stream(path, rows.schema) as sink:
        for batch in rows:
            sink.write_batch(batch)


def work(job: Job) -> Callable[[], object]:
    """The job's table is a Parquet file of the rows, and its file is the output."""
    engine, task = job.op.split()
    condition = f" WHERE {job.key[0]} = '{job.key[1]}'" if task == "key" else ""
    if engine == "DuckDB":
        query = f"SELECT * FROM read_parquet('{job.table}'){condition}"
        if task == "parquet":
            copy = f"COPY ({query}) TO '{job.file}' (FORMAT parquet, COMPRESSION zstd)"
            return lambda: duckdb.execute(copy)
        return lambda: save(duckdb.execute(query).to_arrow_reader(65536), job.file)

    delta = Path(job.table).with_suffix(".delta")
    if not delta.exists():
        zstd = WriterProperties(compression="ZSTD")
        write_deltalake(delta, pq.read_table(job.table), writer_properties=zstd)

    def read() -> None:
        rows = (
            QueryBuilder().register("t", DeltaTable(delta)).execute(f"SELECT * FROM t{condition}")
        )
        save(pa.RecordBatchReader.from_stream(rows), job.file)

    return read


def time(job: Job) -> dict[str, float]:
    times = timeit.repeat(work(job), setup=lambda: Path(job.file).unlink(True), number=1, repeat=5)
    return {"Seconds": statistics.median(times)}


if __name__ == "__main__":
    answer(time)
