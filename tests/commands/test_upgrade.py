import shutil

from support.running import TINY, command, merged, outcome, train

from distq.launch.config import files
from distq.storage.folder import RunFolder


def test_runs_and_sweeps_continue_with_their_stored_settings_under_new_defaults(tmp_path):
    conf = shutil.copytree(files.CONF, tmp_path / "next-release")
    preset = conf / "recipe/modern.yaml"
    preset.write_text(preset.read_text().replace("n_step: 5", "n_step: 2"))
    assert command(tmp_path, "train", *merged(TINY, "name=lone steps=100")).code == 0
    # A job as 0.4.0 left it: with no record of what was typed.
    old = shutil.copytree(tmp_path / "outputs/lone", tmp_path / "multirun/grid/old")
    (old / "command.json").unlink()

    lone = command(tmp_path, "train", *merged(TINY, "name=lone"), SHIPPED_CONF=str(conf))
    grid = command(tmp_path, "train", "-m", *merged(TINY, "name=grid seed=0,1 hardware.jobs=1"), SHIPPED_CONF=str(conf))
    for ended in (lone, grid):
        assert ended.code == 0, ended.text
        assert "agent.n_step=5 (now 2)" in ended.text
    jobs = [RunFolder(path.parent).config() for path in tmp_path.glob("multirun/grid/*/config.yaml")]
    assert sorted((job["seed"], job["agent"]["n_step"]) for job in jobs) == [(0, 5), (1, 5)]
    train(tmp_path / "whole")
    assert outcome(tmp_path / "outputs/lone")[:4] == outcome(old)[:4] == outcome(tmp_path / "whole")[:4]

    dropped = [word for word in merged(TINY, "name=lone") if not word.startswith("agent.batch_size")]
    refused = command(tmp_path, "train", *dropped, SHIPPED_CONF=str(conf))
    assert refused.code == 2
    assert "agent.batch_size (8 there, 64 now)" in refused.text
