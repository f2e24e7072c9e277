"""delta-rs: a copy-on-write merge."""

from typing import Any

import pyarrow as pa
from deltalake import DeltaTable, QueryBuilder, WriterProperties, write_deltalake

from driver import Job, serve, storage_options


def write(job: Job, rows: pa.Table) -> None:
    codec: Any = "UNCOMPRESSED" if job.codec == "none" else job.codec.upper()
    properties = WriterProperties(compression=codec)
    if job.op == "load":
        write_deltalake(
            job.table,
            rows,
            partition_by=job.partition_by or None,
            writer_properties=properties,
            storage_options=storage_options(job),
        )
        return
    merge = DeltaTable(job.table, storage_options=storage_options(job)).merge(
        rows,
        " AND ".join(f"source.{c} = target.{c}" for c in job.key + job.partition_by),
        source_alias="source",
        target_alias="target",
        writer_properties=properties,
        streamed_exec=False,  # lets it skip files by the source's statistics
    )
    if job.op == "delete":
        merge.when_matched_delete().execute()
    else:
        merge.when_matched_update_all(job.newer()).when_not_matched_insert_all().execute()


def read(job: Job) -> pa.RecordBatchReader:
    table = DeltaTable(job.table, storage_options=storage_options(job))
    rows = QueryBuilder().register("bench", table).execute("SELECT * FROM bench")
    return pa.RecordBatchReader.from_stream(rows)


if __name__ == "__main__":
    serve(write, read)
