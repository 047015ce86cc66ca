import json

import pytest
from PIL import Image
from running import command, train


@pytest.mark.parametrize(
    ("overrides", "width"),
    [("env=cartpole agent.gamma=0.5", 720), ("env=breakout head=dqn steps=50", 513), ("env=minatar", 580)],
)
def test_it_scores_and_films_without_a_display(tmp_path, overrides, width):
    train(tmp_path / "run", overrides)
    ended = command(
        tmp_path, "evaluate", "run", "--best", "eval.episodes=3", "--video-steps", "4", "--out", "out", DISPLAY=""
    )
    assert ended.code == 0, ended.text
    found = json.loads((tmp_path / "out/evaluation.json").read_text())
    assert found["ci_low"] <= sum(found["scores"]) / 3 == pytest.approx(found["mean"])
    with Image.open(tmp_path / "out/video.gif") as video:
        assert (video.n_frames, video.size) == (4, (width, 280))


def test_an_agent_trained_greedily_can_be_played_cautiously(tmp_path):
    train(
        tmp_path / "run",
        "env=risky steps=3000 agent.lr=0.02 agent.batch_size=32 agent.epsilon.end=1 "
        "replay.capacity=3000 eval.every=0 checkpoint.every=0",
    )
    for overrides, scores in [((), {-5, 8, 12}), (("policy=cvar", "policy.alpha=0.2"), {3, 5})]:
        assert command(tmp_path, "evaluate", "run", *overrides).code == 0
        folder = tmp_path / "run/evaluation" / ",".join(["last", *overrides])
        assert set(json.loads((folder / "evaluation.json").read_text())["scores"]) == scores
        assert (folder / "calibration.png").exists()


def test_bad_input_is_refused(tmp_path):
    train(tmp_path / "run", "head=dqn")
    for arguments, words in [
        ("run policy=cvar", "needs a return distribution"),
        ("run eval.episode=3", "Did you mean eval.episodes?"),
        ("run eval.episodes=0", "eval.episodes"),
        ("run policy.alpha=0.1", "It comes with policy=cvar."),
        ("run/checkpoints/best.pt", "Give the run's folder"),
        ("none", "there is no none/"),
    ]:
        ended = command(tmp_path, "evaluate", *arguments.split())
        assert (ended.code, len(ended.text.splitlines())) == (2, 1)
        assert words in ended.text
