"""SIGKILL at any moment leaves one set of files or the other, and loses no decision."""

import itertools
import json
import random
import shutil
from collections import Counter

import pyogrio
import pytest

from rail_det.formats.register import read_register
from tests.processes import rail_det
from tests.support import SMALL, beside, ids_of, review, table_in, write_review


def start_chainages(folder):
    """What each file that is there says the first signal's chainage is."""
    found = set()
    for own in (folder, folder / "reviewed"):
        if (own / "assets.csv").exists():
            found.add(table_in(own)["chainage"].min() // 1000)
        if (own / "assets.gpkg").exists():
            found.add(pyogrio.read_dataframe(own / "assets.gpkg", layer="assets")["chainage"].min() // 1000)
        if (own / "run.json").exists():
            found.add(json.loads((own / "run.json").read_text())["settings"]["start_chainage"] // 1000)
    return found


def assert_tidy(folder):
    assert not [path for path in folder.rglob("*") if path.is_symlink() or path.name.endswith(".rail-det")]


@pytest.mark.parametrize("links", [True, False], ids=["with links", "without"])
def test_a_killed_detect_leaves_one_set_or_the_other(line, tmp_path, links):
    masts, seen = ids_of(line), Counter()
    review(line, ("reject", masts[0]))
    for moment in itertools.count(1, 11):
        out = shutil.copytree(line, tmp_path / str(moment))
        finished = rail_det(
            "detect", *SMALL, "--start-chainage", 1000, "--out", out, kill_at=moment, links=links
        )
        shown = start_chainages(out)
        assert len(shown) <= 1 and (
            not links
            or len([path for path in out.rglob("assets.csv") if ".rail" not in str(path) and path.exists()])
            == 2
        )
        assert masts[0] not in set(read_register(out / "reviewed").assets["id"])
        review(out, ("reject", masts[1]))
        assert ids_of(out / "reviewed") == masts[2:] and shown <= start_chainages(out)
        assert_tidy(out)
        seen.update(start_chainages(out))
        if finished:
            break
    assert seen[0] and seen[1] > 1


@pytest.mark.parametrize("seed", range(2))
def test_no_sequence_of_commands_and_kills_loses_a_decision_or_applies_one_twice(line, tmp_path, seed):
    rng, assets = random.Random(seed), list(table_in(line).index)
    places = [beside(line, asset, 0, -4) for asset in ids_of(line)]
    files, on_record = {}, set()

    def recorded():
        try:
            return [one["id"] for one in json.loads((line / "decision_record.json").read_text())["decisions"]]
        except FileNotFoundError:
            return []

    def new_review(step):
        decisions = []
        for n in range(rng.randint(1, 3)):
            more = {
                "id": f"{step}-{n}",
                "time": f"2026-05-01T10:{step:02d}:{n:02d}Z",
                "class": rng.choice(["mast", "signal"]),
            }
            if places and rng.random() < 0.3:
                decisions.append(("add", f"A-{step}-{n}", more | {"place": places.pop()}))
            else:
                decisions.append((rng.choice(["accept", "reject"]), rng.choice(assets), more))
        file = write_review(tmp_path / f"{step}.json", line, *decisions)
        files[file] = decisions
        return file

    for step in range(16):
        kill_at, kind = (
            rng.choice([None, rng.randint(1, 70)]),
            rng.choice(["review", "review", "again", "detect", "export"]),
        )
        if kind == "detect":
            rail_det("detect", *SMALL, "--half-width", rng.choice([5, 15]), "--out", line, kill_at=kill_at)
        elif kind == "export":
            rail_det(
                "export", line / "reviewed" if on_record else line, "--to", line / "a.gpkg", kill_at=kill_at
            )
        else:
            file = rng.choice(list(files)) if kind == "again" and files else new_review(step)
            target = rng.choice([line, line / "reviewed"]) if on_record else line
            finished = rail_det("review", target, "--decisions", file, kill_at=kill_at)
            own = {more["id"] for _, _, more in files[file]}
            assert own <= set(recorded()) or not (finished or own & set(recorded()))
            on_record |= own & set(recorded())
        assert sorted(recorded()) == sorted(on_record)

    rail_det("detect", *SMALL, "--out", line)
    expected = table_in(line)["class"].to_dict()
    for action, asset, more in itertools.chain(*files.values()):
        if more["id"] in on_record:
            expected[asset] = None if action == "reject" else more["class"]
    assert table_in(line / "reviewed")["class"].to_dict() == {
        asset: name for asset, name in expected.items() if name
    }
    assert len(on_record) > 3
    assert_tidy(line)
