"""Runs the stores' conformance suite on a real server."""

import os
import subprocess

from engines import ROOT


def check_conformance(url: str) -> None:
    package = "./store/internal/object"
    command = ["go", "test", "-count=1", "-v", "-tags=interop", "-run=RealServer", package]
    environment = os.environ | {"WEIR_TEST_URL": url}
    run = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr
    assert "--- PASS: TestConformanceOnARealServer " in run.stdout
