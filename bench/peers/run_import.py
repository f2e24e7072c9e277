"""PostgreSQL to delta-rs, through the reader that the argument names."""

import os
import sys
import time
from typing import Any

import connectorx
from adbc_driver_postgresql import dbapi

from driver import Job, answer
from run_delta import read, write

QUERY = "SELECT * FROM rides"


def load(reader: str, job: Job) -> None:
    """Stream the rows of the database whose URL is the job's file."""
    if reader == "adbc":
        with dbapi.connect(job.file) as connection, connection.cursor() as cursor:
            cursor.execute(QUERY)
            write(job, cursor.fetch_record_batch())
        return
    ranges: dict[str, Any] = {}
    if reader == "connectorx-ranges":  # it splits only by a number, so not by the key
        ranges = {"partition_on": "ts", "partition_num": os.cpu_count()}
    write(job, connectorx.read_sql(job.file, QUERY, return_type="arrow_stream", **ranges))


def handle(job: Job) -> dict[str, Any]:
    if job.op == "read":
        job.export(read(job))
        return {}
    start = time.perf_counter()
    load(sys.argv[1], job)
    return {"Seconds": time.perf_counter() - start}


answer(handle)
