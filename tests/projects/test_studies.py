import sys

from tests.support import ROOT, command


def test_the_permutation_study_prints_its_tables_and_resumes(paper_data, tmp_path):
    study = [
        sys.executable,
        ROOT / "projects/permutations/run.py",
        "--model",
        "light",
        "--data",
        paper_data,
        "--out",
        tmp_path,
    ]
    first = command(*study, "--epochs", 2, "--permutations", 7)
    assert all(f"Table {n}" in first for n in range(1, 6)) and "Simulated" in first
    second = command(*study, "--epochs", 2, "--permutations", 7, 8)
    assert "perm07: done before" in second and "over 2 permutations" in second
    assert "other epochs" in command(*study, "--epochs", 3, fails=True)


def test_the_transfer_study_prints_table_6(paper_data, survey, tmp_path):
    command(
        "rail-det",
        "prepare",
        survey.scan,
        "--trajectory",
        survey.trajectory,
        "--recipe",
        "paper",
        "--out",
        tmp_path / "new",
    )
    options = [
        "--model",
        "light",
        "--data",
        paper_data,
        "--new-data",
        tmp_path / "new",
        "--out",
        tmp_path,
        "--epochs",
        1,
        "--tune-epochs",
        2,
        "--most",
        1,
    ]
    output = command(sys.executable, ROOT / "projects/transfer/run.py", *options)
    assert all(
        f"| {column} %" in " ".join(output.split()) for column in ("no TL 25", "no TL 75", "TL 0", "TL 50")
    )
    assert len(list(tmp_path.glob("*/result.json"))) == 8
