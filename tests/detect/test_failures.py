import errno
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import pytest

from rail_det.jobs.work import working_in
from rail_det.prepare import inputs
from rail_det.report import publishing
from tests.support import command, detect_into, write_las


@pytest.fixture
def earlier(detected, tmp_path):
    """A folder with earlier outputs and a review, which must be as they were when the test ends."""
    out = Path(shutil.copytree(detected, tmp_path / "out"))
    (out / "review.json").write_text("mine")
    before = {path.name: path.read_bytes() for path in out.iterdir()}
    yield out
    assert {path.name: path.read_bytes() for path in out.iterdir() if path.is_file()} == before


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (
            lambda log: log.rename(columns={"latitude": "longitude", "longitude": "latitude"}),
            "latitude and longitude are swapped",
        ),
        (lambda log: log.assign(latitude=log["latitude"] + 0.5), "another line"),
        (lambda log: log[:0], "empty"),
        (lambda log: log.assign(latitude=5214.2553, longitude=606.2963), "not degrees"),
        (lambda log: log.assign(latitude=log["latitude"][9], longitude=log["longitude"][9]), "does not move"),
    ],
)
def test_a_bad_log(survey, earlier, tmp_path, refused, change, cause):
    change(pd.read_csv(survey.trajectory)).to_csv(tmp_path / "log.csv", index=False)
    message = refused("detect", survey.scan, "--trajectory", tmp_path / "log.csv", "--out", earlier)
    assert "log.csv" in message and cause in message


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--half-width", "nan"], "--half-width"),
        (["--crs", "EPSG:28992"], "disagree"),
        (["--recipe", "x"], "--recipe"),
        (["--workers", "0"], "--workers"),
        (["--model", __file__], "not a rail-det model"),
    ],
)
def test_bad_options(survey, earlier, refused, options, cause):
    assert cause in refused(
        "detect", survey.scan, "--trajectory", survey.trajectory, "--out", earlier, *options
    )


def test_an_empty_scan(cloud, earlier, tmp_path, refused):
    assert "a.laz is empty" in refused(
        "detect", write_las(tmp_path / "a.laz", cloud.xyz[:0]), "--out", earlier
    )


def test_a_piece_past_the_limit_is_refused(survey, earlier, refused, monkeypatch):
    monkeypatch.setattr(inputs, "MOST_POINTS_IN_A_PIECE", 1000)
    assert "limit for one piece" in refused(
        "detect", survey.scan, "--trajectory", survey.trajectory, "--out", earlier
    )


def test_a_disk_that_fills_while_reading(survey, earlier):
    message = command(
        "prlimit",
        "--fsize=500000",
        "rail-det",
        "detect",
        survey.scan,
        "--trajectory",
        survey.trajectory,
        "--out",
        earlier,
        fails=True,
    )
    assert len(message.splitlines()) == 1 and str(earlier) in message


def test_a_disk_that_fills_while_writing(survey, earlier, refused, monkeypatch):
    def full(path, table):
        raise OSError(errno.ENOSPC, "No space left on device", str(path))

    monkeypatch.setattr(publishing, "write_csv", full)
    assert "the disk is full" in refused(
        "detect", survey.scan, "--trajectory", survey.trajectory, "--out", earlier, "--half-width", 5
    )


def test_a_piece_that_fails_stops_the_run_and_is_named(survey, earlier):
    script = "import sys, rail_det.detect.piece as p; p.propose = lambda *a: 1 / 0; from rail_det.cli import main; sys.exit(main())"
    message = command(
        sys.executable,
        "-c",
        script,
        "detect",
        survey.scan,
        "--trajectory",
        survey.trajectory,
        "--out",
        earlier,
        fails=True,
    )
    assert "The piece from" in message and "division by zero" in message


def test_other_files_are_not_overwritten(survey, tmp_path, refused):
    (tmp_path / "assets.csv").write_text("mine")
    assert "not written by rail-det" in refused(
        "detect", survey.scan, "--trajectory", survey.trajectory, "--out", tmp_path
    )


def test_two_runs_do_not_share_a_folder(survey, earlier):
    with working_in(earlier):
        assert "Another run" in command("rail-det", "detect", survey.scan, "--out", earlier, fails=True)


def stop_midway(out, how, *args):
    """Stop a run once a piece is done, and return the results that it left."""
    process = subprocess.Popen(
        ["rail-det", "detect", *map(str, args), "--out", out],
        start_new_session=True,
        # A shell starts background jobs deaf to Ctrl-C, and their children inherit that.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        stderr=subprocess.PIPE,
        text=True,
    )
    while not list(out.glob(".*/pieces-*/[0-9]*.json")):
        assert process.poll() is None
        time.sleep(0.002)
    os.killpg(process.pid, how)
    assert "Traceback" not in process.communicate(timeout=60)[1] and process.returncode != 0
    assert not (out / "assets.csv").exists()
    return list(out.glob(".*/pieces-*/[0-9]*.json"))


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_run_goes_on_and_gives_the_same_register(survey, assets, tmp_path, how):
    args = survey.scan, "--trajectory", survey.trajectory
    done = stop_midway(tmp_path, how, *args)[0]
    done.write_text(done.read_text().replace('"seconds": {', '"seconds": {"kept": 1, '))
    pd.testing.assert_frame_equal(detect_into(tmp_path, *args), assets)
    assert '"kept"' in (tmp_path / "run.json").read_text()


def test_changed_settings_reuse_nothing(survey, tmp_path):
    args = survey.scan, "--trajectory", survey.trajectory
    stop_midway(tmp_path, signal.SIGKILL, *args)
    assert detect_into(tmp_path, *args, "--pose-accuracy", 0.5)["radius_95"].min() > 1


def test_a_scan_rewritten_with_the_same_size_and_date_reuses_nothing(survey, cloud, assets, tmp_path):
    path = write_las(tmp_path / "a.las", cloud.xyz - [0, 0, 5])
    status = path.stat()
    stop_midway(tmp_path, signal.SIGKILL, path, "--trajectory", survey.trajectory)
    os.utime(write_las(path, cloud.xyz), ns=(status.st_atime_ns, status.st_mtime_ns))
    pd.testing.assert_frame_equal(detect_into(tmp_path, path, "--trajectory", survey.trajectory), assets)
