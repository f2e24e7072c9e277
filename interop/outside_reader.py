"""Runs snippets that query a table, as a user of DuckDB, Polars, pandas or pyiceberg would.

It has a Python environment of its own, since DuckDB's extensions lag behind its releases.
Each line of standard input is a JSON object with the code and a file's name. The code leaves
its answer in `rows`, which goes to that file. The reply is a line with the error, or null.
"""

import json
import sys
import traceback
from importlib import resources
from typing import Any

import duckdb
import pyarrow as pa


def load_extensions() -> None:
    """From their packages, so that DuckDB downloads nothing."""
    duckdb.sql("SET autoinstall_known_extensions = false; SET TimeZone = 'UTC'")
    for name in ("httpfs", "azure", "avro", "iceberg"):
        package = resources.files(f"duckdb_extension_{name}")
        file = package / "extensions" / f"v{duckdb.__version__}" / f"{name}.duckdb_extension"
        duckdb.load_extension(str(file))


def answer(code: str, file: str) -> None:
    names: dict[str, Any] = {}
    exec(code, names)
    rows = pa.table(names["rows"])
    with pa.ipc.new_stream(file, rows.schema) as stream:
        stream.write_table(rows)


if __name__ == "__main__":
    load_extensions()
    for line in sys.stdin:
        error = None
        try:
            answer(**json.loads(line))
        except Exception:
            error = traceback.format_exc(limit=-2)
        print(json.dumps(error), flush=True)
