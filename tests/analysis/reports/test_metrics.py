import shutil

import pytest
from support.running import ROOT, command, rows

from distq.analysis.reports.frames import read_runs

STORED = ROOT / "tests/storage/format-1"
AREA = (10.5 + 16.5 + 18) / 3


def edited(folder, edit):
    shutil.copytree(STORED, folder)
    header, *lines = (STORED / "metrics.csv").read_text().splitlines()
    (folder / "metrics.csv").write_bytes("\r\n".join(edit(header, lines)).encode())
    return folder


@pytest.mark.parametrize(
    "edit",
    [
        lambda header, lines: [f"\ufeff{header}", *lines, ",,,,,,,,,,,"],
        lambda header, lines: [header, *sorted(lines, key=lambda line: line.split(",")[2])],
        lambda header, lines: [f"{header},remark", *(f"{line},fine" for line in lines)],
        lambda header, lines: [header, *lines, *lines],
    ],
    ids=["saved by a spreadsheet", "sorted", "with a remark", "pasted twice"],
)
def test_a_table_that_still_has_all_its_rows_gives_the_same_area(tmp_path, edit):
    notes = []
    runs = read_runs([edited(tmp_path / "run", edit)], notes.append)
    assert (runs["auc"].item(), notes) == (pytest.approx(AREA), [])


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda header, lines: [header, *lines[:2]], "lacks the row at step 150"),
        (lambda header, lines: [header, *lines[:3], lines[3].partition("6.5")[0], lines[4]], "row at step 200"),
        (lambda header, lines: [line.replace(",", ";").replace(".", ",") for line in [header, *lines]], "commas"),
        (lambda header, lines: [header, *(line.replace(",18.0,", ",180,") for line in lines)], "score in result.json"),
        (lambda header, lines: [], "lacks the row at step 50"),
    ],
)
def test_any_other_gives_no_area_and_says_why(tmp_path, edit, cause):
    notes = []
    runs = read_runs([edited(tmp_path / "run", edit)], notes.append)
    assert (runs["score"].item(), runs["auc"].isna().item()) == (18, True)
    assert cause in notes[0]


def test_a_score_outlives_its_metrics_and_its_config(tmp_path):
    shutil.copytree(STORED, tmp_path / "run")
    (tmp_path / "run/metrics.csv").unlink()
    (tmp_path / "run/config.yaml").write_text("name: [")
    assert "run/metrics.csv is missing" in command(tmp_path, "compare", "run").text
    (row,) = rows(tmp_path / "run/report", "summary.csv")
    assert (row["seeds"], row["mean"], row["auc"]) == ("1", "18", "")
