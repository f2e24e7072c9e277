"""delta-rs: its delete and update by predicate."""

import time
from typing import Any

from deltalake import DeltaTable, WriterProperties

from driver import Job, answer, storage_options
from run_delta import read, write


def handle(job: Job) -> dict[str, Any]:
    if job.op == "read":
        job.export(read(job))
        return {}
    if job.op == "load":
        write(job, job.rows())
        return {}
    # In place of a file, these jobs have a condition and the column that an update closes.
    condition, column = job.file.split(";")
    codec: Any = "UNCOMPRESSED" if job.codec == "none" else job.codec.upper()
    properties = WriterProperties(compression=codec)
    start = time.perf_counter()
    table = DeltaTable(job.table, storage_options=storage_options(job))
    if job.op == "delete where":
        table.delete(condition, writer_properties=properties)
    else:
        table.update(
            new_values={column: "closed"}, predicate=condition, writer_properties=properties
        )
    return {"Seconds": time.perf_counter() - start}


if __name__ == "__main__":
    answer(handle)
