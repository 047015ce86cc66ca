import json

import pytest
from PIL import Image
from support.rough import rough
from support.running import TINY, command, merged, rows, train


@pytest.mark.parametrize(
    ("overrides", "width"),
    [("env=cartpole agent.gamma=0.5", 720), ("env=breakout head=dqn steps=50", 513), ("env=minatar", 580)],
)
def test_it_scores_and_records_video_without_a_display(tmp_path, overrides, width):
    train(tmp_path / "run", overrides)
    ended = command(
        tmp_path, "evaluate", "run", "--best", "eval.episodes=3", "--video-steps", "4", "--out", "out", DISPLAY=""
    )
    assert ended.code == 0, ended.text
    evaluation = json.loads((tmp_path / "out/evaluation.json").read_text())
    assert evaluation["ci_low"] <= sum(evaluation["scores"]) / 3 == pytest.approx(evaluation["mean"])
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


def test_bad_input_is_an_error(tmp_path):
    train(tmp_path / "run", "head=dqn")
    for arguments, words in [
        ("run policy=cvar", "needs a return distribution"),
        ("run eval.episode=3", "Did you mean eval.episodes?"),
        ("run eval.episodes=0", "eval.episodes"),
        ("run eval.episodes=1000000000", "the limit is"),
        ("run policy.alpha=0.1", "needs a return distribution"),
        ("run env.time_limt=5", "time_limt: unknown key"),
        ("none", "none/checkpoints/last.pt"),
    ]:
        ended = command(tmp_path, "evaluate", *arguments.split())
        assert (ended.code, len(ended.text.splitlines())) == (2, 1)
        assert words in ended.text


def evaluated(tmp_path, *arguments, **environment):
    ended = command(tmp_path, "evaluate", "run", "--out", "out", *arguments, **environment)
    assert ended.code == 0, ended.text
    return json.loads((tmp_path / "out/evaluation.json").read_text())["mean"], ended.text


@pytest.mark.parametrize(("name", "cause"), [("Unlit", "render() gave None"), ("Modeless", "takes no render_mode")])
def test_an_environment_that_cannot_render_is_scored_and_recorded_without_its_screen(tmp_path, name, cause):
    train(tmp_path / "run", f"{rough(name)} steps=10")
    score, text = evaluated(tmp_path)
    assert (score, Image.open(tmp_path / "out/video.gif").size) == (1, (300, 280))
    assert cause in text


def test_an_environment_that_is_black_under_the_dummy_driver_is_seen(tmp_path):
    train(tmp_path / "run", f"{rough('Road')} steps=10")
    evaluated(tmp_path, SDL_VIDEODRIVER="dummy")
    assert Image.open(tmp_path / "out/video.gif").convert("RGB").getpixel((100, 100)) == (200, 200, 200)


def test_another_seed_plays_the_task_that_the_runs_constructor_drew(tmp_path):
    trained = train(tmp_path / "run", f"{rough('Noisy', source='constructor')} steps=10 seed=3")
    assert evaluated(tmp_path, "seed=4", "--video-steps", "0")[0] == pytest.approx(trained["eval_return_mean"])


def test_a_file_or_module_that_the_environment_lacks_is_named(tmp_path, monkeypatch):
    (home := tmp_path / "home").mkdir()
    (home / "price.txt").write_text("7")
    (home / "shop.py").write_text("import support.rough")
    overrides = f"{rough('Priced', path='price.txt')} env.id=shop:Priced-v0 steps=10 hydra.run.dir=../run"
    with monkeypatch.context() as patch:
        patch.syspath_prepend(home)
        assert command(home, "train", *merged(TINY, overrides)).code == 0
        no_file = command(tmp_path, "evaluate", "run")
    no_module = command(home, "evaluate", "../run")
    for ended, words in [(no_file, "'price.txt'. A relative path"), (no_module, "'shop'. Install it, or add its")]:
        assert (ended.code, len(ended.text.splitlines())) == (2, 1)
        assert words in ended.text.splitlines()[-1]


def test_several_alphas_are_played_and_set_side_by_side(tmp_path):
    learn = "steps=3000 agent.lr=0.02 agent.batch_size=64 replay.capacity=3000 eval.every=0"
    train(tmp_path / "run", f"env=risky head=qr {learn}")
    command(tmp_path, "evaluate", "run", "policy.alpha=0.1,1", "eval.episodes=99", "--video-steps", 0, "--out", "out")
    assert [(row["alpha"], row["cvar_10"]) for row in rows(tmp_path / "out", "risk.csv")] == [("0.1", "3"), ("1", "-5")]


def test_keys_of_the_environment_change_what_is_played(tmp_path):
    train(tmp_path / "run", f"{rough('Market', prize=3)} +eval.env.kwargs.split=validation steps=10")
    keys = [
        (),
        ("+env.kwargs.split=train",),
        ("env.kwargs.prize=5", "env.wrappers=[{_target_:support.toys.Doubled,plus:1}]"),
    ]
    assert [evaluated(tmp_path, "--video-steps", "0", *words)[0] for words in keys] == [3, 0, 11]
    assert "other observations or actions" in command(tmp_path, "evaluate", "run", "+env.kwargs.size=2").text
