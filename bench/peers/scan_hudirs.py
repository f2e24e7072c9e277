"""Time hudi-rs's read of a whole table, and export the rows for checking."""

import statistics
import timeit

import hudi
import pyarrow as pa

from driver import Job, answer


def scan(job: Job) -> dict[str, float]:
    def read() -> list[pa.RecordBatch]:
        return list(hudi.HudiTable(job.table).read())

    times = timeit.repeat(read, number=1, repeat=5)
    job.export(pa.Table.from_batches(read()).to_reader(max_chunksize=8192))
    return {"Seconds": statistics.median(times)}


if __name__ == "__main__":
    answer(scan)
