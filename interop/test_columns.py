"""Spark and hudi-rs read a table whose columns Weir has changed, without schema-on-read."""

from datetime import UTC, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from engines import WeirError, latest_files
from model import rows_of

KEYED = ("--key", "id", "--order-by", "ts", "--partition-by", "zone")


def rows(ids, ts, **columns):
    return pa.table({"id": ids, "ts": [ts] * len(ids), "zone": [i[0] for i in ids]} | columns)


def field_ids(file):
    fields = pq.read_schema(file)
    return {f.name: int(f.metadata[b"PARQUET:field_id"]) for f in fields if f.name[0] != "_"}


def test_first_values_and_a_larger_scale_reach_untouched_files(weir, agree, path):
    nulls = {"at": pa.nulls(2), "tags": [[], None], "s": [{"x": 1, "y": None}, None]}
    first = rows(["a", "b"], 1, fee=[Decimal("1.5")] * 2, **nulls)
    weir.write(path, first, *KEYED)
    agree(path, rows_of(first))
    values = {"at": [datetime(2031, 3, 5, tzinfo=UTC)], "tags": [[7]], "s": [{"x": 2, "y": 0.5}]}
    second = rows(["c"], 1, fee=[Decimal("7.125")], **values)
    weir.write(path, second)
    agree(path, [row | {"fee": Decimal("1.500")} for row in rows_of(first)] + rows_of(second))


def test_alter_on_files_of_weir_and_spark(weir, spark, agree, path):
    def before(ids):
        n = len(ids)
        point = [{"x": 1, "y": "gone"}] * n
        return rows(ids, 1, old=["kept"] * n, secret=["hidden"] * n, n=["12"] * n, s=point)

    def after(ids, ts=1):
        n = len(ids)
        return rows(ids, ts, new=["kept"] * n, n=[12] * n, s=[{"east": 1}] * n)

    weir.write(path, before(["a", "b"]), *KEYED)
    ids = field_ids(latest_files(path)[0])
    spark.write(path, before(["c"]))
    with pytest.raises(WeirError, match=r'"old".*"kept"'):
        weir.run("alter", path, "--retype", "old:int64")
    renames = ("--rename", "old=new", "--rename", "s.x=east")
    weir.run("alter", path, *renames, "--drop", "secret", "--drop", "s.y", "--retype", "n:int64")
    agree(path, rows_of(after(["a", "b", "c"])))
    for file in latest_files(path):
        assert field_ids(file)["new"] == ids["old"]
        assert field_ids(file)["n"] > max(ids.values())
        assert b"hidden" not in file.read_bytes()

    spark.write(path, after(["a", "d"], 2))
    agree(path, rows_of(after(["b", "c"])) + rows_of(after(["a", "d"], 2)))


def test_headers_outlast_a_commit_of_spark(weir, spark, agree, path):
    weir.write(path, rows(["a"], 1, **{'Margin "%"': [7], "名前": ["x"]}), *KEYED)
    spark.write(path, rows(["b"], 1, Margin=[8], u540d_u524d=["y"]))
    weir.write(path, rows(["a"], 2, **{"Margin €": [700], "名前": ["z"]}), "--partial")
    want = rows(["a"], 2, Margin=[7], u540d_u524d=["z"], Margin_2=[700])
    untouched = rows(["b"], 1, Margin=[8], u540d_u524d=["y"], Margin_2=[None])
    agree(path, rows_of(want) + rows_of(untouched))


def test_overwrite_with_other_columns(weir, agree, path):
    weir.write(path, rows(["a"], 1, gone=[1], n=["x"]), *KEYED)
    other = rows(["b"], 1, n=[0.5], added=[True])
    weir.write(path, other, command="overwrite")
    agree(path, rows_of(other))
