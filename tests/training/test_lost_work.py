"""No failure or relaunch may lose a run's training or its score."""

import signal

import pytest
from gymnasium.envs.classic_control import CartPoleEnv
from support.running import TINY, StopAt, command, merged, outcome, result, train
from support.toys import toy

import distq
from distq.storage.folder import RunFolder
from distq.training.progress import Progress


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and path.name != ".lock"}


@pytest.mark.parametrize(
    ("output", "ending"), [("pipe", (0, "finished", 300)), ("terminal", (129, "interrupted", 150))]
)
def test_a_broken_pipe_or_a_closed_terminal_loses_no_step(tmp_path, output, ending):
    overrides = f"env=gym env.id=support.mishaps:LostOutput-v0 +env.kwargs.output={output} checkpoint.every=0 name=run"
    overrides += " env.workers=0" * (output == "terminal")  # so that the hang-up reaches the run
    code = command(tmp_path, "train", *merged(TINY, overrides)).code
    run_result = result(tmp_path / "outputs/run")
    assert (code, run_result["status"], run_result["steps"]) == ending


def test_under_nohup_a_hang_up_stops_nothing():
    progress, usual = Progress(), signal.signal(signal.SIGHUP, signal.SIG_IGN)
    with progress.listening():
        signal.raise_signal(signal.SIGHUP)
    signal.signal(signal.SIGHUP, usual)
    assert not progress.stopping


def test_a_score_stays_until_a_longer_run_has_its_own(tmp_path):
    overrides = f"{toy('Trouble', trouble='raise', at=100, marker=tmp_path / 'marker')} env.num_envs=2"
    folder = RunFolder(tmp_path / "run")
    score = train(folder.path, f"{overrides} steps=101")["eval_return_mean"]
    for progress, status in [(StopAt(120), "interrupted"), (None, "failed")]:
        assert train(folder.path, f"{overrides} steps=500", progress)["status"] == status
        finished = folder.last_finished()
        assert (finished["eval_return_mean"], finished["planned_steps"], finished["steps"]) == (score, 101, 102)
    assert train(folder.path, f"{overrides} steps=101")["eval_return_mean"] == score
    train(folder.path, f"{overrides} steps=500")
    assert folder.last_finished() == result(folder.path) | {"planned_steps": 500}


@pytest.mark.parametrize("lost", ["replay/frames-*", "resume.pt"])
@pytest.mark.parametrize("how", ["deleted", "cut short"])
def test_more_steps_for_a_damaged_checkpoint_are_refused_and_change_nothing(tmp_path, lost, how):
    train(tmp_path, "steps=100")
    path = next((tmp_path / "checkpoints").glob(lost))
    path.unlink() if how == "deleted" else path.write_bytes(path.read_bytes()[:20])
    before, run_result = contents(tmp_path), train(tmp_path)
    assert (run_result["status"], path.name in run_result["error"]) == ("refused", True)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("damage", [b"", b'{"format": 1, "sta', b"{}", b"[]", b"\xff\x00"])
def test_a_damaged_result_is_rebuilt_from_the_checkpoint(tmp_path, damage):
    train(tmp_path, "steps=120")
    before = outcome(tmp_path)
    (tmp_path / "result.json").write_bytes(damage)
    train(tmp_path, "steps=120")
    assert outcome(tmp_path) == before


def test_weights_are_not_trained_over_when_their_result_and_checkpoint_are_gone(tmp_path):
    train(tmp_path, "steps=100")
    (tmp_path / "result.json").unlink()
    (tmp_path / "checkpoints/resume.pt").unlink()
    before = contents(tmp_path)
    assert [train(tmp_path, overrides)["status"] for overrides in ("steps=100", "seed=1")] == ["refused"] * 2
    assert contents(tmp_path) == before


def test_a_folder_holds_one_kind_of_work(tmp_path):
    outputs = tmp_path / "outputs"
    assert command(tmp_path, "exact", "env=coin", "name=exact").code == 0
    train(outputs / "trained", "steps=50")
    before = contents(outputs)
    assert command(tmp_path, "train", *merged(TINY, "env=coin name=exact")).code == 2
    assert command(tmp_path, "exact", "env=coin", "name=trained").code == 2
    assert "holds other runs" in train(outputs)["error"]
    assert contents(outputs) == before


@pytest.mark.parametrize(("flags", "parent"), [((), "outputs"), (("-m",), "multirun")])
def test_a_place_that_cannot_be_written_is_refused_in_one_line(tmp_path, flags, parent):
    (tmp_path / parent).touch()  # permissions would not stop a test that runs as root
    ended = command(tmp_path, "train", *flags, *merged(TINY))
    assert (ended.code, len(ended.text.splitlines()), parent in ended.text) == (2, 1, True)


def test_a_run_continued_across_an_edit_of_its_environments_file_is_not_exact(tmp_path):
    file = tmp_path / "data.csv"
    overrides = toy("Trouble", marker=file)
    file.write_text("1")
    assert train(tmp_path / "run", f"{overrides} steps=100")["exact_resume"]
    file.write_text("100")
    run_result = train(tmp_path / "run", overrides)
    assert (run_result["exact_resume"], len(run_result["user_code"])) == (False, 2)


@pytest.mark.parametrize(("signalled", "status"), [(False, "failed"), (True, "interrupted")])
def test_a_simulator_that_dies_takes_no_training_with_it(tmp_path, monkeypatch, signalled, status):
    def failing_step(self, action):
        if progress.step == 170:
            progress.stopping = signal.SIGHUP * signalled  # a closed terminal signals the simulator's process too
            raise BrokenPipeError
        return step(self, action)

    progress, step = Progress(), CartPoleEnv.step
    with monkeypatch.context() as patch:
        patch.setattr(CartPoleEnv, "step", failing_step)
        run_result = train(tmp_path, "env.num_envs=2", progress)
    assert (run_result["status"], run_result["steps"], distq.load(tmp_path).step) == (status, 170, 170)
    run_result = train(tmp_path, "env.num_envs=2")
    assert (run_result["status"], run_result["updates"], run_result["exact_resume"]) == ("finished", 65, False)


def test_an_evaluation_that_fails_is_all_that_is_repeated(tmp_path, monkeypatch):
    overrides = "eval.every=300 checkpoint.every=0"
    with monkeypatch.context() as patch:
        patch.setattr("distq.training.evaluation.play_evaluation", lambda *_: 1 / 0)
        run_result = train(tmp_path / "cut", overrides)
    assert (run_result["status"], run_result["steps"]) == ("failed", 300)
    train(tmp_path / "cut", overrides), train(tmp_path / "left", overrides)
    assert outcome(tmp_path / "cut") == outcome(tmp_path / "left")


def test_a_resume_that_starts_new_episodes_spares_the_checkpoint_that_it_came_from(tmp_path, monkeypatch):
    overrides = toy("Unrepeatable")
    train(tmp_path, overrides, StopAt(150))
    with monkeypatch.context() as patch:
        patch.setattr("distq.algorithms.q_learning.QLearning.begin_update", lambda *_: 1 / 0)
        assert "ZeroDivisionError" in train(tmp_path, overrides)["error"]
    assert train(tmp_path, overrides)["status"] == "finished"


def test_a_seed_that_breaks_the_environment_is_not_met_again(tmp_path, monkeypatch):
    def failing_reset(self, *, seed=None, options=None):
        if progress.step > 150 and not broken:
            broken.append(seed)
        if seed in broken:
            raise ValueError("no such level")
        return reset(self, seed=seed)

    progress, reset, broken = Progress(), CartPoleEnv.reset, []
    monkeypatch.setattr(CartPoleEnv, "reset", failing_reset)
    assert train(tmp_path, "eval.every=0", progress)["status"] == "failed"
    assert train(tmp_path, "eval.every=0")["status"] == "finished"


def test_a_folder_that_the_run_writes_to_is_no_edit_of_its_environment(tmp_path):
    (tmp_path / "notes").mkdir()

    class Writing(Progress):
        def advance(self, step):
            (tmp_path / "notes" / "step").write_text(str(step))

    run_result = train(tmp_path / "run", toy("Trouble", at=0, marker=tmp_path / "notes"), Writing())
    assert (run_result["exact_resume"], len(run_result["user_code"])) == (True, 1)


def test_with_more_steps_the_best_weights_are_those_of_a_run_that_never_stopped(tmp_path):
    overrides = f"{toy('Counter')} env.workers=0"  # all scores are equal, so the first evaluation wins
    train(tmp_path / "cut", f"{overrides} steps=60")
    assert distq.load(tmp_path / "cut", "best").step == 60  # the closing evaluation was the only one
    for name in ("cut", "left"):
        train(tmp_path / name, f"{overrides} steps=100")
    assert len({distq.load(tmp_path / name, "best").saved["sha256"] for name in ("cut", "left")}) == 1
