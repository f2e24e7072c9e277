"""DuckDB, Polars, pyiceberg and Spark as readers of a table's Iceberg mirror."""

import json
import re
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import pyarrow as pa

from catalogs import READERS
from engines import ROOT, Spark, collect
from model import Row, assert_same, rows_of
from services import installed


class ReaderError(Exception):
    """A snippet failed. The message is its traceback."""


@dataclass
class Outside:
    """The process of outside_reader.py."""

    process: "subprocess.Popen[str]"
    scratch: Path
    # pyiceberg's settings for the store.
    properties: Mapping[str, str] = field(default_factory=dict)

    def run(self, code: str) -> list[Row]:
        assert self.process.stdin and self.process.stdout
        file = self.scratch / "rows.arrow"
        print(json.dumps({"code": code, "file": str(file)}), file=self.process.stdin, flush=True)
        if error := json.loads(self.process.stdout.readline()):
            raise ReaderError(error)
        return rows_of(pa.ipc.open_stream(file.read_bytes()).read_all())

    def opened(self, location: str) -> str:
        return (
            "from pyiceberg.table import StaticTable\n"
            f"table = StaticTable.from_metadata({location!r}, {dict(self.properties)!r})\n"
        )

    def pyiceberg(self, location: str, where: str = "true") -> list[Row]:
        return self.run(self.opened(location) + f"rows = table.scan({where!r}).to_arrow()")

    def duckdb(self, location: str, where: str = "true") -> list[Row]:
        query = f"SELECT * FROM iceberg_scan('{location}') WHERE {where}"
        return self.run(f"import duckdb\nrows = duckdb.sql({query!r})")

    def polars(self, location: str, where: str = "true") -> list[Row]:
        options = dict(self.properties) or None
        scan = f"polars.scan_iceberg(table, storage_options={options!r})"
        code = f"import polars\nrows = {scan}.filter(polars.sql_expr({where!r})).collect()"
        return self.run(self.opened(location) + code)

    def check(self, spark: Spark, location: str, want: Sequence[Row], where: str = "true") -> None:
        """All four readers must give these rows."""
        assert_same("pyiceberg", self.pyiceberg(location, where), want)
        assert_same("DuckDB", self.duckdb(location, where), want)
        assert_same("Polars", self.polars(location, where), want)
        assert_same("Spark", spark_rows(spark, location, where), want)


def spark_rows(spark: Spark, location: str, where: str = "true") -> list[Row]:
    return collect(spark.session.read.format("iceberg").load(location).where(where))


@contextmanager
def outside_readers(scratch: Path) -> Iterator[Outside]:
    script = Path(__file__).with_name("outside_reader.py")
    command = [installed(READERS / "python", "readers"), str(script)]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as process:
        yield Outside(process, scratch)


def snippets(language: str, table: Path) -> list[str]:
    """The code of docs/querying.md, for a table at another path."""
    page = (ROOT / "docs" / "querying.md").read_text().replace("/data/rides", str(table))
    return re.findall(rf"```{language}\n(.*?)```", page, re.DOTALL)
