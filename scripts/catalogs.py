"""Glue on moto, and Iceberg's own REST catalog, on loopback. Each has the namespace "lake"."""

import json
import socket
import subprocess
import tempfile
import time
import urllib.request
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from services import ACCESS_KEY, CACHE, LOOPBACK, free_port, installed

READERS = CACHE / "readers" / "bin"
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


@contextmanager
def serve(command: Sequence[str], port: int, seconds: int = 120) -> Iterator[str]:
    """Run a server for as long as the context lasts, and give its URL once it listens."""
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            deadline = time.monotonic() + seconds
            while not is_listening(port):
                if server.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"this server did not start: {' '.join(command)}")
                time.sleep(0.1)
            yield f"http://{LOOPBACK}:{port}"
        finally:
            server.terminate()


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) == 0


def call_glue(endpoint: str, action: str, request: Mapping[str, Any]) -> Any:
    # moto finds the service and the region in the signature, which it does not check.
    scope = f"{ACCESS_KEY}/20270101/us-east-1/glue/aws4_request"
    headers = {
        "Authorization": f"AWS4-HMAC-SHA256 Credential={scope}, SignedHeaders=host, Signature=0",
        "Content-Type": "application/x-amz-json-1.1",
        "X-Amz-Target": f"AWSGlue.{action}",
    }
    sent = urllib.request.Request(endpoint, json.dumps(request).encode(), headers)
    with DIRECT.open(sent, timeout=60) as reply:
        return json.loads(reply.read() or "{}")


@contextmanager
def glue() -> Iterator[str]:
    port = free_port()
    moto = installed(READERS / "moto_server", "readers")
    with serve([moto, "-H", LOOPBACK, "-p", str(port)], port) as endpoint:
        call_glue(endpoint, "CreateDatabase", {"DatabaseInput": {"Name": "lake"}})
        yield endpoint


@contextmanager
def rest() -> Iterator[str]:
    port = free_port()
    jars = installed(CACHE / "rest-catalog", "iceberg")
    source = str(Path(__file__).with_name("RestCatalog.java"))
    with tempfile.TemporaryDirectory(prefix="weir-catalog-") as home:
        command = ["java", "-XX:TieredStopAtLevel=1", "-cp", f"{jars}/*", source, str(port), home]
        with serve(command, port) as endpoint:
            yield endpoint
