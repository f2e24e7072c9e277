"""Spark with Hudi, in one warmed JVM. It keeps a metadata table only with --metadata-table."""

import os
import sys
import tempfile
import time
from dataclasses import replace
from functools import partial
from typing import Any

import pyarrow.dataset as ds
import pyarrow.parquet as pq
from pyspark.sql import DataFrame, SparkSession

import services
from driver import Job, answer

WARM_UP_ROWS = 20_000


def write(job: Job, rows: DataFrame) -> None:
    options = services.HUDI_WRITE_OPTIONS | {
        "hoodie.table.name": "bench",
        "hoodie.datasource.write.operation": "bulk_insert" if job.op == "load" else job.op,
        "hoodie.datasource.write.recordkey.field": ",".join(job.key),
        "hoodie.datasource.write.partitionpath.field": ",".join(job.partition_by),
        "hoodie.parquet.compression.codec": "uncompressed" if job.codec == "none" else job.codec,
    }
    if "--metadata-table" in sys.argv:
        del options["hoodie.metadata.enable"]
    if "--merge-on-read" in sys.argv:
        options["hoodie.datasource.write.table.type"] = "MERGE_ON_READ"
        options["hoodie.compact.inline"] = "false"
    if job.order_by:
        options["hoodie.table.ordering.fields"] = ",".join(job.order_by)
    if job.partition_by:  # one file a partition, as the other writers make
        options["hoodie.bulkinsert.sort.mode"] = "PARTITION_PATH_REPARTITION_AND_SORT"
    rows.write.format("hudi").options(**options).mode("append").save(job.table)


def handle(spark: SparkSession, job: Job) -> dict[str, Any]:
    with tempfile.TemporaryDirectory(prefix="weir-spark-") as scratch:
        staged = f"{scratch}/rows"
        if job.op == "read":
            spark.read.format("hudi").load(job.table).write.parquet(staged)
            job.export(ds.dataset(staged).scanner().to_reader())
            return {}
        pq.write_table(job.rows(), staged, row_group_size=65536)
        rows = spark.read.parquet(staged).cache()
        rows.count()
        if job.op == "load":
            for op in ("load", "upsert"):
                write(replace(job, op=op, table=f"{scratch}/warm"), rows.limit(WARM_UP_ROWS))
        os.sync()
        start = time.perf_counter()
        write(job, rows)
        seconds = time.perf_counter() - start
        rows.unpersist()
    jvm: Any = spark._jvm
    return {"Seconds": seconds, "PID": jvm.java.lang.ProcessHandle.current().pid()}


if __name__ == "__main__":
    settings = {
        "spark.driver.memory": "8g",
        "spark.sql.parquet.outputTimestampType": "TIMESTAMP_MICROS",
    }
    with services.spark(settings) as session:
        answer(partial(handle, session))
