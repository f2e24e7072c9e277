"""Follows docs/getting-started.md from an empty directory."""

import os
import re
import subprocess
import sys

from engines import ROOT


def test_the_page_works_from_an_empty_module(tmp_path):
    page = (ROOT / "docs" / "getting-started.md").read_text()
    (tmp_path / "weir").symlink_to(ROOT)
    module = tmp_path / "orders"
    module.mkdir()
    programs = tmp_path / "bin"
    environment = os.environ | {"GOBIN": str(programs), "PATH": f"{programs}:{os.environ['PATH']}"}
    printed = None
    for language, block in re.findall(r"```(\w+)\n(.*?)```", page, re.DOTALL):
        if language == "go":
            (module / "main.go").write_text(block)
        elif language == "text":
            assert sorted(printed.splitlines()) == sorted(block.splitlines())
        else:
            command = {"sh": ["sh", "-ec"], "python": [sys.executable, "-c"]}[language]
            printed = subprocess.check_output(
                [*command, block], cwd=module, env=environment, text=True
            )
