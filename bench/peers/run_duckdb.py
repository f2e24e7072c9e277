"""DuckDB: rewrite one bare Parquet file, with no table format and no ordering check."""

from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.dataset  # DuckDB would import it on the clock

from driver import Job, serve

database = duckdb.connect(
    config={"preserve_insertion_order": False, "autoinstall_known_extensions": False}
)
database.execute("SET enable_progress_bar = false")


def versions(job: Job) -> list[str]:
    return sorted(str(path) for path in Path(job.table).glob("*.parquet"))


def write(job: Job, rows: pa.Table) -> None:
    Path(job.table).mkdir(parents=True, exist_ok=True)
    old = versions(job)
    database.register("source", rows)
    parts = [] if job.op == "delete" else ["FROM source"]
    if old:
        database.read_parquet(old[-1]).create_view("target")
        parts.insert(0, f"FROM target ANTI JOIN source USING ({', '.join(job.key)})")
    database.execute(
        f"COPY ({' UNION ALL '.join(parts)}) TO ? (FORMAT parquet, COMPRESSION ?)",
        [
            f"{job.table}/{len(old):06}.parquet",
            "uncompressed" if job.codec == "none" else job.codec,
        ],
    )


def read(job: Job) -> pa.RecordBatchReader:
    return database.read_parquet(versions(job)[-1]).to_arrow_reader(65536)


if __name__ == "__main__":
    serve(write, read)
