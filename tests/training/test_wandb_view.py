"""These tests save a report's view to a wandb server on loopback."""

import json
from dataclasses import replace

import pytest
import wandb
import wandb_workspaces.reports.v2 as panels
from support.fake_runs import fake
from support.running import job, train_pack
from support.toys import toy
from wandb_workspaces.workspaces import Workspace

import distq
from distq.errors import ConfigError
from distq.launch.sweeps.wandb_view import View
from distq.storage.folder import RunFolder
from distq.storage.wandb_folder import WandbFolder


@pytest.fixture
def study(tmp_path):
    for atoms, v_max in [(5, 10), (5, 100), (11, 10), (11, 100)]:
        overrides = f"logger=wandb head.num_atoms={atoms} support.v_max={v_max}"
        fake(tmp_path, overrides, [v_max - 1, v_max, v_max + 1], {"eval_scores": list(range(50))})
    for path in tmp_path.iterdir():
        RunFolder(path).write_distributions({"step": 100, "learned": [1, 2], "observed": [3, 4]})
        WandbFolder(path).run_id()
    return tmp_path


def saved_view(folder):
    return Workspace.from_url(WandbFolder(folder / "report").view_url())


def test_the_view_has_its_sections_in_order_and_charts_tables_that_were_logged(study, server):
    distq.report(study, wandb=True)
    view, summary = saved_view(study), server.named(f"{study.name} summary").summary
    assert [(section.name, section.is_open) for section in view.sections] == [
        ("Findings", True),
        ("Learning curves", True),
        ("Atoms and bounds", True),
        ("Learned Z", True),
        ("Calibration and clipping", True),
        ("Risk", True),
        ("Figures", False),
        ("Everything else", False),
    ]
    assert "Vmax matters" in view.sections[0].panels[0].markdown
    charts = [panel for section in view.sections for panel in section.panels if isinstance(panel, panels.CustomChart)]
    assert {chart.chart_strings["xlabel"] for chart in charts} >= {"Environment steps", "Atoms", "Vmax"}
    for chart in charts:
        assert summary[chart.query["summaryTable"]["tableKey"]]["nrows"] > 0
        spec = json.dumps(server.charts[chart.chart_name])
        for kind, names in [("field", chart.chart_fields), ("string", chart.chart_strings)]:
            for name in names:
                spec = spec.replace(f"${{{kind}:{name}}}", "")
        assert "${" not in spec
    assert all(WandbFolder(path).run_id() in view.runset_settings.filters for path in study.iterdir())


def test_a_charts_table_has_the_reports_intervals(study):
    points = View(distq.report(study)).tables["charts/v_max"].set_index(["series", "x"])
    half = 4.3027 / 3**0.5
    assert list(points.loc[("5 atoms", 10), ["y", "low", "high"]]) == pytest.approx(
        [10, 10 - half, 10 + half], abs=1e-3
    )


def test_another_launch_updates_the_view_and_makes_one_only_if_it_was_deleted(study, server):
    distq.report(study, wandb=True)
    (name,) = server.views
    distq.report(study, wandb=True, label={"support.v_max": "Ceiling"})
    assert list(server.views) == [name]
    assert "Ceiling matters" in saved_view(study).sections[0].panels[0].markdown
    server.views.clear()
    distq.report(study, wandb=True)
    assert len(server.views) == 1


def test_without_a_key_there_is_a_report_and_no_view(study):
    wandb.teardown()
    with pytest.raises(ConfigError, match="wandb login"):
        distq.report(study, wandb=True)
    assert (study / "report/index.html").exists()


def test_an_uploaded_run_that_an_offline_resume_replaced_leaves_its_group(tmp_path, server, monkeypatch):
    first = job(tmp_path / "run", f"logger=wandb eval.every=0 {toy('Counter')} steps=100")
    train_pack([first])
    (uploaded,) = server.runs
    server.api_status = 401
    train_pack([replace(first, config=first.config | {"steps": 200})])
    server.api_status = 200
    distq.report(tmp_path, wandb=True)
    assert server.runs[uploaded].fields["groupName"] == "superseded"
    assert uploaded not in saved_view(tmp_path).runset_settings.filters
