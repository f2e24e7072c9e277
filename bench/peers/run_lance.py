"""Lance: merge-on-read in its own format, with its own encodings."""

import lance
import pyarrow as pa

from driver import Job, serve


def write(job: Job, rows: pa.Table) -> None:
    if job.op == "load":
        lance.write_dataset(rows, job.table)
        return
    merge = lance.dataset(job.table).merge_insert(job.key)
    if job.op == "delete":
        merge.when_matched_delete().execute(rows.select(job.key))
    else:
        merge.when_matched_update_all(job.newer()).when_not_matched_insert_all().execute(rows)


def read(job: Job) -> pa.RecordBatchReader:
    return lance.dataset(job.table).scanner().to_reader()


if __name__ == "__main__":
    serve(write, read)
