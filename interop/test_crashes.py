"""Real processes write one table and are killed. WEIR_KILLS sets how often."""

import os
import random
import signal
import subprocess
import threading
import time
from functools import partial

import pyarrow as pa
import pytest

from engines import hudi_rs_batches, step
from model import assert_same, rows_of
from places import on_disk, on_s3
from samples import BY_ZONE

KILLS = int(os.environ.get("WEIR_KILLS", "8"))
# The mean rest between one writer's commits.
PAUSE = os.environ.get("WEIR_PAUSE", "300ms")
WRITERS = 8
RECOVERY_SECONDS = 30
SCHEMA = pa.schema({"id": pa.string(), "ts": pa.int64(), "zone": pa.int64(), "write": pa.string()})


@pytest.fixture(params=["disk", "minio"])
def place(request, weir, path):
    place = on_disk(path) if request.param == "disk" else on_s3(request.getfixturevalue("s3"))
    weir.apply(place.url, [step(SCHEMA.empty_table())], BY_ZONE)
    return place


class Writers:
    """Runs `driver contend`, and keeps what the processes say."""

    def __init__(self, weir, url):
        self.weir, self.url = weir, url
        self.tried, self.done, self.lost = {}, {}, set()
        self.processes, self.listeners, self.writing = [], [], set()

    def start(self, pause):
        name = f"w{len(self.processes)}"
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        process = self.weir.start("driver", "contend", self.url, name, pause, **pipes)
        self.processes.append(process)
        self.listeners.append(threading.Thread(target=self.listen, args=[process]))
        self.listeners[-1].start()
        return process

    def listen(self, process):
        with process.stdout:
            for line in process.stdout:
                event, name, *rest = line.decode().split()
                if event == "try":
                    self.tried[name] = (int(rest[0]), rest[1].split(","))
                    self.writing.add(process)
                    continue
                self.writing.discard(process)
                if event == "done":
                    self.done[name] = rest[0]
                else:
                    self.lost.add(name)

    def kill(self, process):
        process.kill()
        process.stdin.close()
        assert process.wait() == -signal.SIGKILL

    def running(self):
        assert all(process.poll() in (None, -signal.SIGKILL) for process in self.processes)
        return [process for process in self.processes if process.returncode is None]

    def finish(self):
        running = self.running()
        for process in running:
            process.stdin.close()
        assert [process.wait(timeout=300) for process in running] == [0] * len(running)
        for listener in self.listeners:
            listener.join()


@pytest.fixture
def writers(weir, place):
    writers = Writers(weir, place.url)
    yield writers
    for process in writers.processes:
        process.kill()
        process.wait()


def wait_for(condition):
    deadline = time.monotonic() + RECOVERY_SECONDS
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.002)
    return result


def check(weir, place, writers):
    table = pa.Table.from_batches(hudi_rs_batches(place.url))
    stored = table.to_pylist()
    committed = {r["id"]: r["_hoodie_commit_time"] for r in stored if r["id"] in writers.tried}
    assert writers.done.items() <= committed.items()
    assert not writers.lost & committed.keys()
    # One write for each completed instant, except the one that created the table.
    instants = sorted({*place.active("commit"), *place.archived("commit")})
    assert sorted(committed.values()) == instants[1:]

    # A write that was cut short is wholly there or not at all.
    want = {}
    for name in sorted(committed, key=writers.tried.get):
        ts, keys = writers.tried[name]
        want |= {key: {"id": key, "ts": ts, "write": name} for key in keys}
    assert_same("hudi-rs", rows_of(table.select(["id", "ts", "write"])), want.values())
    weir.check(place.url, rows_of(table))
    cut = writers.tried.keys() - writers.done.keys() - writers.lost
    print(
        f"{len(writers.done)} commits acknowledged; {len(writers.lost)} conflicts;",
        f"{len(cut)} writes cut short, of which {len(cut & committed.keys())} committed",
    )


def test_writers_survive_kills(weir, place, writers):
    for _ in range(WRITERS):
        writers.start(PAUSE)
    for _ in range(KILLS):
        commits = len(writers.done)
        wait_for(lambda commits=commits: len(writers.done) > commits + 1)
        victim = random.choice(
            wait_for(lambda: [p for p in writers.running() if p in writers.writing])
        )
        time.sleep(random.uniform(0, 0.03))
        writers.kill(victim)
        writers.start(PAUSE)
    writers.finish()
    check(weir, place, writers)


def stopped_with_the_lock(place, process):
    process.send_signal(signal.SIGSTOP)
    time.sleep(0.05 if place.is_remote else 0.002)  # lets a call in flight land
    if place.is_locked():
        return True
    process.send_signal(signal.SIGCONT)
    time.sleep(random.uniform(0, 0.02))
    return False


def test_others_commit_after_the_lock_holder_is_killed(weir, place, writers):
    """Random kills seldom hit the short moment of a commit. These all do."""

    def start_and_commit():
        first_write = f"w{len(writers.processes)}-0"
        process = writers.start("0s")
        wait_for(lambda: first_write in writers.done)
        return process

    holder, waits = start_and_commit(), []
    # On an object store, each kill costs the wait for a lease to lapse.
    for _ in range(1 if place.is_remote else KILLS):
        wait_for(partial(stopped_with_the_lock, place, holder))
        writers.kill(holder)
        killed = time.monotonic()
        holder = start_and_commit()
        waits.append(time.monotonic() - killed)
    writers.finish()
    print(f"{len(waits)} kills; the next commit came after at most {max(waits):.2f} s")
    check(weir, place, writers)
