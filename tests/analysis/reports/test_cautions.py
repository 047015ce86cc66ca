"""A study on a user's environment that is edited along the way."""

from support.running import TINY, command, merged, result, rows

SOURCE = """
import gymnasium, wages

class Work(gymnasium.Env):
    observation_space, action_space = gymnasium.spaces.Discrete(1), gymnasium.spaces.Discrete(2)

    def reset(self, seed=None, options=None):
        return 0, {}

    def step(self, action):
        return 0, wages.PAY, True, False, {}

gymnasium.register("Work-v0", Work)
"""


def test_jobs_under_an_older_environment_are_named_and_not_ranked_with_the_new(tmp_path, monkeypatch):
    def sweep(overrides):
        words = merged(TINY, "name=s env=gym env.id=work:Work-v0 steps=60 hardware.jobs=1", overrides)
        ended = command(tmp_path, "train", "-m", *words)
        assert ended.code == 0, ended.text
        return ended.text, rows(tmp_path / "multirun/s/report", "summary.csv")

    (tmp_path / "work.py").write_text(SOURCE)
    (tmp_path / "wages.py").write_text("PAY = 2.0")
    monkeypatch.syspath_prepend(tmp_path)
    bounds = "support={v_min:-5,v_max:5},{v_min:0,v_max:100}"
    _, table = sweep(bounds)
    assert {(row["support.v_min"], row["support.v_max"]) for row in table} == {("-5", "5"), ("0", "100")}

    (tmp_path / "wages.py").write_text("PAY = 200.0")
    text, table = sweep(f"{bounds} head=c51,qr")
    assert "Finished under another version of wages, and kept: support.v_min=-5 support.v_max=5" in text
    assert [(row["mean"], row["verdict"]) for row in table if row["head"] == "qr"] == [("200", "not compared")]
    assert all(f"{path.name}" in text.partition("Edited: wages.")[2] for path in tmp_path.glob("multirun/s/*seed0"))

    _, table = sweep(f"{bounds} head=c51,qr steps=80")
    exact = {
        "qr" if "qr" in path.name else "c51": result(path)["exact_resume"]
        for path in tmp_path.glob("multirun/s/*seed0")
    }
    assert exact == {"c51": False, "qr": True}
    assert {row["head"]: "→" in row["code.env"] for row in table} == {"c51": True, "qr": False}
    assert [row["verdict"] for row in table if row["head"] == "qr"] == ["not compared"]
