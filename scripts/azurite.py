"""Azurite, the emulator of Azure Blob Storage, on loopback. `scripts/install` provides it."""

import base64
import os
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from pyarrow import fs

from services import CACHE, LOOPBACK, SECRET_KEY, free_port, installed

AZURITE = CACHE / "azurite" / "node_modules" / ".bin" / "azurite-blob"
ACCOUNT, ACCOUNT_KEY = "test", base64.b64encode(SECRET_KEY.encode()).decode()
CONTAINER = "weir"


@dataclass(frozen=True)
class Azure:
    """A running server with one empty container."""

    address: str

    @property
    def environment(self) -> dict[str, str]:
        """Variables that point the Go client at this server alone."""
        return {
            "AZURE_STORAGE_ACCOUNT": ACCOUNT,
            "AZURE_STORAGE_KEY": ACCOUNT_KEY,
            "AZURE_STORAGE_DOMAIN": self.address,
            "AZURE_STORAGE_PROTOCOL": "http",
            "AZURE_STORAGE_IS_LOCAL_EMULATOR": "true",
        }

    @property
    def connection_string(self) -> str:
        endpoint = f"http://{self.address}/{ACCOUNT}"
        return (
            f"DefaultEndpointsProtocol=http;AccountName={ACCOUNT};AccountKey={ACCOUNT_KEY};"
            f"BlobEndpoint={endpoint};DfsEndpoint={endpoint}"
        )

    @property
    def files(self) -> fs.FileSystem:
        return fs.AzureFileSystem(
            ACCOUNT,
            account_key=ACCOUNT_KEY,
            blob_storage_authority=self.address,
            dfs_storage_authority=self.address,
            blob_storage_scheme="http",
            dfs_storage_scheme="http",
        )


@contextmanager
def azurite() -> Iterator[Azure]:
    """Start Azurite on a free port, with its data in memory."""
    port = free_port()
    command = [installed(AZURITE, "azurite"), "--blobHost", LOOPBACK, "--blobPort", str(port)]
    command += ["--disableTelemetry", "--inMemoryPersistence", "--skipApiVersionCheck", "--silent"]
    environment = {"AZURITE_ACCOUNTS": f"{ACCOUNT}:{ACCOUNT_KEY}", "PATH": os.environ["PATH"]}
    with (
        tempfile.TemporaryDirectory(prefix="weir-azurite-") as home,
        subprocess.Popen(command, cwd=home, env=environment, stdout=subprocess.DEVNULL) as server,
    ):
        try:
            wait_until_listening(server, port)
            azure = Azure(f"{LOOPBACK}:{port}")
            azure.files.create_dir(CONTAINER)
            yield azure
        finally:
            server.kill()


def wait_until_listening(server: "subprocess.Popen[bytes]", port: int) -> None:
    deadline = time.monotonic() + 90
    while server.poll() is None and time.monotonic() < deadline:
        try:
            socket.create_connection((LOOPBACK, port)).close()
            return
        except OSError:
            time.sleep(0.1)
    raise RuntimeError(f"Azurite did not listen on port {port}")
