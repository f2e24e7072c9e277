"""Weir on a real S3 server."""

import os
import subprocess

import pyarrow as pa

from engines import ROOT, hudi_rs_rows, step
from model import Model, assert_same
from places import on_s3
from samples import BY_ZONE, events, keys


def test_store_conformance(s3):
    command = ["go", "test", "-count=1", "-v", "-tags=interop", "-run=RealServer", "./store/..."]
    environment = os.environ | {"WEIR_TEST_S3_URL": on_s3(s3).url}
    run = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr
    assert "--- PASS: TestConformanceOnARealServer " in run.stdout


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
    def blobs(ids):
        return pa.table({"id": ids, "blob": [os.urandom(10_000) for _ in ids]})

    place, model = on_s3(s3), Model(order_by=None)
    weir.write(place.url, model.upsert(blobs(range(1200))), "--key", "id")
    result = weir.write(place.url, model.upsert(blobs([3, 700, 1200])))
    assert result["bytes_copied"] > 10 * 2**20
    assert_same("hudi-rs", hudi_rs_rows(place.url), model.rows)
    weir.check(place.url, model.rows)
