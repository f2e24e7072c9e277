"""Weir on a real S3 server."""

import os
import time
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa

from engines import hudi_rs_rows, step
from model import Model, assert_same
from places import on_s3
from samples import BY_ZONE, events, keys
from services import Minio
from stores import check_conformance


def blobs(ids):
    return pa.table({"id": ids, "blob": [os.urandom(10_000) for _ in ids]})


def test_store_conformance(s3):
    check_conformance(on_s3(s3).url)


def test_a_write_rides_out_a_restart(weir, tmp_path, monkeypatch):
    """The server is killed while files are on their way, and stays away for 8 seconds."""
    with Minio(tmp_path / "minio") as server:
        for name, value in server.s3.environment.items():
            monkeypatch.setenv(name, value)
        place, model = on_s3(server.s3), Model(order_by=None)
        rows = model.upsert(blobs(range(4000)))
        with ThreadPoolExecutor() as pool:
            write = pool.submit(weir.write, place.url, rows, "--key", "id")
            while not any(server.data.glob(".minio.sys/multipart/*/*")) and not write.done():
                time.sleep(0.002)
            server.kill()
            time.sleep(8)
            assert not write.done()
            server.start()
            assert write.result()["inserted"] == 4000
        weir.check(place.url, model.rows)


def test_hudi_rs_reads_after_cleaning_and_archival(weir, s3):
    place, model = on_s3(s3), Model()
    steps = [step(model.upsert(events(range(30), 0)), minutes_ago=100)]
    for n in range(1, 45):
        steps.append(step(model.upsert(events([n, n + 20], n, shift=n)), minutes_ago=100 - n))
    steps.append(step(model.delete(keys(range(0, 60, 7))), delete=True))
    weir.apply(place.url, steps, BY_ZONE)
    assert place.archived("commit") and place.active("clean")
    assert_same("hudi-rs", hudi_rs_rows(place.url), model.rows)
    weir.check(place.url, model.rows)


def test_a_file_uploaded_in_parts(weir, s3):
    place, model = on_s3(s3), Model(order_by=None)
    weir.write(place.url, model.upsert(blobs(range(1200))), "--key", "id")
    result = weir.write(place.url, model.upsert(blobs([3, 700, 1200])))
    assert result["bytes_copied"] > 10 * 2**20
    assert_same("hudi-rs", hudi_rs_rows(place.url), model.rows)
    weir.check(place.url, model.rows)
