"""The SQL source and `weir import` against a real PostgreSQL."""

import io
import os
import subprocess
import uuid
from datetime import UTC, datetime
from decimal import Decimal

import pyarrow.parquet as pq
import pytest

from engines import ROOT, WeirError, hudi_rs_rows
from model import assert_same, rows_of
from postgres import postgres, programs


@pytest.fixture(scope="module")
def database():
    with postgres() as url:
        yield url


def test_library(database):
    command = ["go", "test", "-count=1", "-tags=interop", "./source/sql"]
    environment = os.environ | {"WEIR_TEST_POSTGRES": database}
    subprocess.run(command, cwd=ROOT, env=environment, check=True)


def test_command(weir, database, path):
    def execute(statements):
        subprocess.run([programs() / "psql", database, "-qc", statements], check=True)

    key, total = str(uuid.UUID(int=7)), "1234567890123456789012345678.0123456789"
    execute(f"""
        CREATE TABLE orders (id uuid PRIMARY KEY, total numeric(38,10), at timestamptz, tags int[]);
        INSERT INTO orders VALUES ('{key}', 0, '2024-01-01', NULL)""")
    command = ["import", path, database, "--table", "orders", "--watermark", "at"]
    assert b"1 inserted" in weir.run(*command)
    assert b"nothing to commit" in weir.run(*command)
    execute(f"UPDATE orders SET total = {total}, at = '2024-03-01 12:00+02', tags = '{{1,NULL}}'")
    assert b"1 updated" in weir.run(*command)

    scanned = pq.read_table(io.BytesIO(weir.run("scan", path, "--format", "parquet")))
    at = datetime(2024, 3, 1, 10, tzinfo=UTC)
    row = {"id": key, "total": Decimal(total), "at": at, "tags": [1, None]}
    assert scanned.to_pylist() == [row]
    assert_same("hudi-rs", hudi_rs_rows(path), rows_of(scanned))


def test_wrong_password_stays_secret(weir, database, path):
    url = database.replace("weir:", "weir:hunter2")
    with pytest.raises(WeirError, match="password authentication failed") as failure:
        weir.run("import", path, url, "--table", "orders", "--verbose")
    assert "hunter2" not in str(failure.value)
