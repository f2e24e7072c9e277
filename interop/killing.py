"""Leaves a write on local disk that has stored a file and never commits."""

import fcntl
import json
import subprocess
import time
from pathlib import Path
from typing import Any

from engines import Weir
from places import lock_file


def kill_before_commit(weir: Weir, path: Path, write: Any, pattern: str) -> set[Path]:
    """Holds the lock, and kills the writer once it has stored files that match. Returns those."""
    before = set(path.glob(pattern))
    with lock_file(path).open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        with weir.start("driver", "apply", stdin=subprocess.PIPE) as writer:
            assert writer.stdin
            writer.stdin.write(json.dumps({"URL": str(path), "Writes": [write]}).encode())
            writer.stdin.close()
            deadline = time.monotonic() + 30
            while time.monotonic() < deadline and set(path.glob(pattern)) == before:
                time.sleep(0.01)
            writer.kill()
    left = set(path.glob(pattern)) - before
    assert left, f"the writer stored no {pattern}"
    return left
