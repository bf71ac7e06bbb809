import json
import subprocess
import time

import distributed
import pandas as pd
import pytest

from rail_det.errors import RailDetError
from rail_det.jobs import executors
from tests.support import detect_into


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def test_local_workers_give_the_same_register(survey, assets, tmp_path):
    pd.testing.assert_frame_equal(
        detect_into(tmp_path, survey.scan, "--trajectory", survey.trajectory, "--workers", 2), assets
    )


def test_a_cluster_whose_last_worker_leaves_is_an_error(monkeypatch):
    monkeypatch.setattr(executors, "_NO_WORKER_S", 1)
    options = {
        "n_workers": 1,
        "processes": False,
        "protocol": "tcp",
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with (
        distributed.LocalCluster(**options) as cluster,
        executors.start_workers(scheduler=cluster.scheduler_address) as pool,
    ):
        assert pool.run("Before", abs, [(-1,)]) == [1]
        cluster.scale(0)
        wait_for(lambda: not cluster.scheduler.workers)
        with pytest.raises(RailDetError, match="no worker left"):
            pool.run("After", abs, [(-1,)])


def test_a_cluster_that_loses_a_worker_gives_the_same_register(survey, assets, tmp_path):
    note, out = tmp_path / "scheduler.json", tmp_path / "out"
    loopback = [
        "--host",
        "127.0.0.1",
        "--no-dashboard",
        "--dashboard-address",
        "127.0.0.1:0",
        "--scheduler-file",
        note,
    ]
    processes = [subprocess.Popen(["dask", "scheduler", "--port", "0", *loopback], stderr=subprocess.DEVNULL)]
    try:
        wait_for(lambda: note.exists() and note.read_text().rstrip().endswith("}"))
        address = json.loads(note.read_text())["address"]
        processes += [
            subprocess.Popen(
                ["dask", "worker", "--nthreads", "1", "--no-nanny", *loopback],
                cwd="/",
                stderr=subprocess.DEVNULL,
            )
            for _ in range(2)
        ]
        with distributed.Client(address) as client:
            client.wait_for_workers(2, timeout=120)
        # A relative --out, which the workers in their other folder must still find.
        processes.append(
            subprocess.Popen(
                [
                    "rail-det",
                    "detect",
                    survey.scan,
                    "--trajectory",
                    survey.trajectory,
                    "--out",
                    "out",
                    "--scheduler",
                    address,
                ],
                cwd=tmp_path,
            )
        )
        wait_for(lambda: list(out.glob(".*/pieces-*")))
        processes[1].kill()
        assert not (out / "assets.csv").exists()
        assert processes[-1].wait(200) == 0
    finally:
        for process in processes:
            process.kill()
            process.wait()
    pd.testing.assert_frame_equal(pd.read_csv(out / "assets.csv"), assets)
