"""The query of docs/getting-started.md, on the table that the page's program writes."""

import re
import subprocess
import sys

from engines import ROOT


def test_the_query_gives_what_the_page_shows(tmp_path):
    page = (ROOT / "docs" / "getting-started.md").read_text()
    query, shown = re.search(r"```python\n(.*?)```\n\n```text\n(.*?)```", page, re.DOTALL).groups()
    program = tmp_path / "start"
    subprocess.run(["go", "build", "-o", program, "./examples/start"], cwd=ROOT, check=True)
    subprocess.run([program], cwd=tmp_path, check=True)
    assert subprocess.check_output([sys.executable, "-c", query], cwd=tmp_path, text=True) == shown
