"""The Beam sink on Prism, with a worker process for each stage, against MinIO."""

import json
import shutil
import subprocess

import pytest
from pyarrow import fs

from engines import ROOT, as_file, hudi_rs_rows, step
from model import Model, assert_same
from places import on_s3
from samples import BY_ZONE, events


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    program = tmp_path_factory.mktemp("beam") / "cluster"
    subprocess.run(
        ["go", "build", "-o", program, "./internal/cluster"], cwd=ROOT / "beam", check=True
    )
    return lambda *args: subprocess.run(
        [program, *args], capture_output=True, text=True, timeout=300
    )


def base_files(place):
    found = place.files.get_file_info(fs.FileSelector("", recursive=True))
    return {info.path for info in found if info.extension == "parquet"}


def test_a_killed_worker_fails_the_job_and_a_second_run_commits(
    weir, spark, s3, cluster, path, tmp_path
):
    place, model = on_s3(s3), Model()
    weir.apply(place.url, [step(model.upsert(events(range(9000), 1)))], BY_ZONE, FileBytes=32768)
    before, stored, commits = model.rows, base_files(place), place.active("commit")
    inputs = [
        events(range(0, 12000, 2), 2),
        events(range(0, 12000, 3), 2, shift=1),  # ties, which move
        events(range(1, 12000, 5), 0),  # late, or new
    ]
    files = [as_file(model.upsert(rows), tmp_path) for rows in inputs]

    # Prism does not retry a bundle, so it fails the job.
    killed = cluster("--kill_at=3", place.url, *files)
    assert killed.returncode and "a worker is killed" in killed.stderr, killed.stderr
    assert base_files(place) == stored
    assert place.active("commit") == commits and len(place.active("rollback")) == 1
    begun = [name[:17] for name in place.names(".hoodie/timeline") if ".commit.requested" in name]
    assert begun == commits
    weir.check(place.url, before)

    run = cluster(place.url, *files)
    assert run.returncode == 0, run.stderr
    output = json.loads(run.stdout)
    assert output["workers"] == 5
    assert place.active("commit") == [*commits, output["result"]["instant"]]
    assert len(base_files(place) - stored) == output["result"]["files"]
    assert_same("hudi-rs", hudi_rs_rows(place.url), model.rows)
    weir.check(place.url, model.rows)

    # This Spark has no S3 connector, so it reads a copy of the bucket.
    for info in place.files.get_file_info(fs.FileSelector("", recursive=True)):
        if info.is_file:
            (path / info.path).parent.mkdir(parents=True, exist_ok=True)
            (path / info.path).write_bytes(place.read(info.path))
    assert_same("Spark", spark.rows(path), model.rows)

    kept = path / min(base_files(place) - stored)
    group, _, instant = kept.name.split("_")

    def attempts(*names):
        files = [kept.with_name(f"{group}_{name}") for name in names]
        return [shutil.copyfile(kept, file) for file in files]

    # While a job runs, there can be two attempts at a file.
    running = f"{int(output['result']['instant']) + 1}.parquet"
    pending = attempts(f"1-1-1_{running}", f"1-2-2_{running}")
    assert_same("hudi-rs", hudi_rs_rows(path), model.rows)
    # A zombie can leave one of a committed file, until upkeep.
    late = attempts(f"9-9-9_{instant}")
    assert_same("Spark", spark.rows(path), model.rows)
    with pytest.raises(Exception, match="already present in File Group"):
        hudi_rs_rows(path)
    for file in pending + late:
        file.unlink()

    # Spark also rewrites files whose names have the workers' tokens.
    spark.write(path, model.upsert(events(range(1, 3000, 6), 9)))
    weir.check(path, model.rows)
