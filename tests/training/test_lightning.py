"""Lightning's callbacks, loggers and profiler."""

import pytest
import torch
from pytorch_lightning.callbacks import (
    EarlyStopping,
    LambdaCallback,
    LearningRateMonitor,
    ModelCheckpoint,
    OnExceptionCheckpoint,
    Timer,
    WeightAveraging,
)
from support.own_parts import Hoarder, Shrinker, Watcher
from support.running import Listener, StopAt, column, command, outcome, result, rows, train
from support.toys import toy
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import distq
from distq.analysis.reports.report import Report
from distq.training.fit import _convolutions_in_float32
from distq.training.module import AgentModule

STOPPING = (
    "+callbacks.stop._target_=pytorch_lightning.callbacks.EarlyStopping +callbacks.stop.monitor=eval/return "
    "+callbacks.stop.mode=max +callbacks.stop.patience=3"
)


def test_with_a_callback_a_step_is_one_update_and_nothing_learned_changes(tmp_path):
    overrides = "env.num_envs=8 network.hidden=[128,128] agent.batch_size=64"  # two updates for each step of all eight
    overrides += " agent.weight_decay=0.1"
    train(tmp_path / "bare", overrides)
    train(tmp_path / "watched", overrides, StopAt(150), callbacks=[first := Watcher()])
    train(tmp_path / "watched", overrides, callbacks=[second := Watcher()])
    assert first.events + second.events == [(step, True) for step in range(66)]
    assert outcome(tmp_path / "watched")[:4] == outcome(tmp_path / "bare")[:4]
    assert column(tmp_path / "watched", "own/updates") == {
        n: (n - 40) // 4 for n in column(tmp_path / "bare", "train/q")
    }


def test_what_a_callback_does_to_the_weights_survives_a_resume(tmp_path):
    train(tmp_path / "bare")
    train(tmp_path / "left", callbacks=[Shrinker()])
    for progress in (StopAt(120), None):
        assert train(tmp_path / "cut", "", progress, callbacks=[Shrinker()])["exact_resume"]
    assert outcome(tmp_path / "cut") == outcome(tmp_path / "left") != outcome(tmp_path / "bare")


def test_a_rate_that_a_callback_sets_outlasts_the_presets_ramp(tmp_path):
    def halve(trainer, module):
        trainer.optimizers[0].param_groups[0]["lr"] /= 2

    callbacks = [LambdaCallback(on_train_start=halve), LearningRateMonitor()]
    assert train(tmp_path, "agent.lr=0.01 agent.lr_scale.end=0 agent.lr_scale.steps=1000", None, "cpu", callbacks)[
        "exact_resume"
    ]
    saved = torch.load(tmp_path / "checkpoints/resume.pt")["algorithm"]["attributes"]["optimization"]["groups"][0]["lr"]
    assert saved == pytest.approx(0.005 * 0.7)


def test_a_weight_whose_gradient_a_callback_drops_does_not_decay(tmp_path):
    def drop(trainer, module, optimizer):
        weight = module.algorithm.online.hidden[0].layer.weight
        seen.append(weight.detach().clone())
        weight.grad = None

    seen = []
    callback = LambdaCallback(on_before_optimizer_step=drop)
    train(tmp_path, "network.hidden=[8,8] network.norm=layer agent.weight_decay=1", callbacks=[callback])
    assert torch.equal(seen[0], distq.load(tmp_path).network.hidden[0].layer.weight)


def test_weights_that_a_callback_averages_are_the_ones_that_are_saved(tmp_path):
    def keep(trainer, module, *args):
        biases.append(module.algorithm.online.output.values.advantage.output.bias.detach().clone())

    biases = []
    train(tmp_path, callbacks=[LambdaCallback(on_train_batch_end=keep), WeightAveraging()])
    saved = distq.load(tmp_path).network.output.values.advantage.output.bias
    torch.testing.assert_close(saved, torch.stack(biases).mean(0))


@pytest.mark.parametrize("last_step", [100, 300])
def test_a_closing_change_to_the_online_network_is_saved_although_its_average_acts(tmp_path, last_step):
    def stop(trainer, module, *_):
        trainer.should_stop |= module.env_steps >= last_step

    def erase(trainer, module):
        module.algorithm.online.output.values.advantage.output.bias.data.zero_()

    callback = LambdaCallback(on_train_batch_end=stop, on_train_end=erase)
    train(tmp_path, "agent.target_tau=0.01 agent.act_averaged=true", callbacks=[callback])
    assert not distq.load(tmp_path).network.output.values.advantage.output.bias.any()


def test_a_stop_while_averaged_weights_are_scored_leaves_no_score_of_other_weights(tmp_path):
    progress = Listener()
    stop = LambdaCallback(on_train_end=lambda *_: setattr(progress, "stopping", 15))
    found = train(tmp_path, "", progress, callbacks=[WeightAveraging(), stop])
    assert (found["status"], found["eval_return_mean"]) == ("interrupted", None)
    assert found["weights_sha256"] == distq.load(tmp_path).saved["sha256"]


def test_a_callback_cannot_log_a_score_of_its_own(tmp_path):
    boast = LambdaCallback(on_train_batch_end=lambda trainer, module, *_: module.log("eval/return", 500.0))
    assert "eval/return is one of distq's own columns" in train(tmp_path, callbacks=[boast])["error"]


def test_callbacks_get_each_row_and_an_epoch_for_each_evaluation(tmp_path):
    def note(trainer, module):
        seen[module.env_steps] = (trainer.global_step, trainer.callback_metrics["train/loss"].item())
        scores[module.env_steps] = trainer.callback_metrics["eval/return"].item()

    seen, scores = {}, {}
    best = ModelCheckpoint(tmp_path / "lightning", monitor="eval/return", mode="max")
    train(tmp_path, callbacks=[LambdaCallback(on_train_epoch_end=note), LearningRateMonitor(), best])
    losses = column(tmp_path, "train/loss")
    assert seen == {step: ((step - 40) // 4, pytest.approx(losses[step])) for step in (100, 200, 300)}
    assert scores == column(tmp_path, "eval/return")
    assert best.best_model_score == max(scores.values())
    assert column(tmp_path, "lr-Adam")[100] == pytest.approx(2e-3, rel=0.01)


def test_early_stopping_finishes_the_run_with_its_score_and_counts_across_a_resume(tmp_path):
    overrides = f"{toy('Counter')} steps=2000 {STOPPING}"  # every evaluation scores 3
    train(tmp_path / "run", overrides, StopAt(200))
    train(tmp_path / "run", overrides, StopAt(320))
    found = train(tmp_path / "run", overrides)
    assert (found["status"], found["steps"], found["eval_return_mean"]) == ("finished", 400, 3)
    assert train(tmp_path / "run", overrides)["steps"] == result(tmp_path / "run")["steps"] == 400
    (row,) = rows(Report([tmp_path], tmp_path / "report").folder, "summary.csv")
    assert (row["mean"], row["seeds"], row["steps"]) == ("3", "1", "2000")
    assert train(tmp_path / "run", f"{overrides} steps=3000")["steps"] == 500  # its patience is spent


def test_early_stopping_also_works_at_the_end_of_validation_and_without_periodic_evaluations(tmp_path):
    stop = EarlyStopping("eval/return", mode="max", patience=1, check_on_train_epoch_end=False)
    assert train(tmp_path / "a", toy("Counter"), callbacks=[stop])["steps"] == 200
    assert train(tmp_path / "b", f"{STOPPING} eval.every=0")["status"] == "finished"


def test_a_callback_may_stop_between_two_evaluations(tmp_path):
    def stop(trainer, *args):
        trainer.should_stop = trainer.global_step >= 20

    found = train(tmp_path, callbacks=[LambdaCallback(on_train_batch_end=stop)])
    assert (found["status"], found["steps"], found["updates"], found["stopped_early"]) == ("finished", 120, 20, True)


def test_tensorboard_gets_the_rows_on_the_axis_of_environment_steps(tmp_path):
    train(tmp_path, "logger=tensorboard head=fqf head.num_atoms=4")
    events = EventAccumulator(str(tmp_path / "tensorboard")).Reload()
    for name in ("eval/return", "train/grad_norm", "train/episode_length", "fqf/entropy"):
        assert {event.step: event.value for event in events.Scalars(name)} == pytest.approx(column(tmp_path, name))


def test_a_failing_logger_does_not_stop_the_run(tmp_path):
    assert train(tmp_path, "+logger._target_=support.own_parts.BrokenLogger")["status"] == "finished"
    assert list(column(tmp_path, "eval/return")) == [100, 200, 300]


def test_the_profiler_counts_each_part_of_the_loop(tmp_path):
    train(tmp_path, "+trainer.profiler=simple", heard := Listener())
    table = [[cell.strip() for cell in line.split("|")] for line in heard.said[0].splitlines() if "|" in line]
    calls = {cells[1]: cells[3] for cells in table}
    assert [calls[name] for name in ("step", "run_training_batch")] == ["300", "65"]


def test_state_that_could_not_be_loaded_is_refused_soon_after_the_start(tmp_path):
    assert "numpy.ndarray (at step 56)" in train(tmp_path, callbacks=[Hoarder()])["error"]


@pytest.mark.parametrize("overrides", [toy("Lights", size=36), "hardware.capture=false"])
def test_every_update_of_a_large_network_is_a_training_step(tmp_path, monkeypatch, overrides):
    def counted(self, batch):
        steps.append(self.global_step)
        return training_step(self, batch)

    steps, training_step = [], AgentModule.training_step
    monkeypatch.setattr(AgentModule, "training_step", counted)
    train(tmp_path, f"{overrides} steps=80")
    train(tmp_path, f"{overrides} steps=120")
    assert steps == list(range(20))


def test_a_run_that_a_timer_stopped_goes_on_at_the_next_launch(tmp_path):
    train(tmp_path / "left")
    stopped = [train(tmp_path / "cut", callbacks=[Timer({"microseconds": 1})]) for _ in range(2)]
    assert [(ended["status"], ended["updates"]) for ended in stopped] == [("finished", 1), ("finished", 2)]
    train(tmp_path / "cut", "", StopAt(150), callbacks=[Timer({"days": 1})])
    assert train(tmp_path / "cut", callbacks=[Timer({"days": 1})])["exact_resume"]
    assert outcome(tmp_path / "cut") == outcome(tmp_path / "left")


@pytest.mark.parametrize("overrides", ["", "hardware.capture=false"])
def test_max_time_ends_each_launch_with_a_score(tmp_path, monkeypatch, overrides):
    progress = Listener()
    train(tmp_path / "left", overrides)
    monkeypatch.setattr("distq.training.recorder.monotonic", lambda: progress.step)  # a step takes one second
    launches = [train(tmp_path / "cut", f"{overrides} +trainer.max_time=00:00:02:00", progress) for _ in range(3)]
    assert [(ended["status"], ended["steps"]) for ended in launches] == [("finished", n) for n in (121, 242, 300)]
    assert outcome(tmp_path / "cut") == outcome(tmp_path / "left")


def test_model_checkpoint_remembers_its_best_across_a_resume_and_its_file_is_the_agent(tmp_path):
    def keep_earliest():
        return ModelCheckpoint(tmp_path / "lightning", monitor="train/epsilon", mode="max")

    overrides = "agent.epsilon.steps=1000"
    train(tmp_path / "run", overrides, StopAt(100), callbacks=[keep_earliest()])
    train(tmp_path / "run", f"{overrides} steps=100", callbacks=[keep_earliest()])
    at_100 = distq.load(tmp_path / "run").distribution([0] * 4)
    train(tmp_path / "run", overrides, callbacks=[best := keep_earliest()])
    (file,) = (tmp_path / "lightning").iterdir()
    assert (str(file), best.best_model_score) == (best.best_model_path, pytest.approx(0.9))
    torch.testing.assert_close(distq.load(file).distribution([0] * 4), at_100)
    assert train(tmp_path / "next", f"init={file} steps=5")["init"]["step"] == 100
    assert command(tmp_path, "evaluate", file, "eval.episodes=2", "--video-steps", 0).code == 0


def test_on_exception_checkpoint_saves_the_agent_and_leaves_the_resume_alone(tmp_path):
    def fail(trainer, module, *_):
        assert module.env_steps < 150

    keep = [OnExceptionCheckpoint(tmp_path)]
    assert train(tmp_path / "cut", callbacks=[*keep, LambdaCallback(on_train_batch_end=fail)])["status"] == "failed"
    assert distq.load(tmp_path / "on_exception.ckpt").step == 152
    train(tmp_path / "cut", callbacks=keep), train(tmp_path / "left")
    assert outcome(tmp_path / "cut") == outcome(tmp_path / "left")


def test_a_callback_that_keeps_its_state_in_lightnings_checkpoint_resumes_exactly(tmp_path):
    train(tmp_path / "left", callbacks=[WeightAveraging()])
    for progress in (StopAt(150), None):
        train(tmp_path / "cut", "", progress, callbacks=[WeightAveraging()])
    assert outcome(tmp_path / "cut") == outcome(tmp_path / "left")


def test_a_callbacks_hooks_see_pytorchs_own_precision(tmp_path, monkeypatch):
    def look(*_):
        seen.add(torch.get_float32_matmul_precision())

    seen = set()
    monkeypatch.setattr("distq.training.accelerate.onednn.is_faster", lambda: True)
    train(tmp_path, "steps=60", callbacks=[LambdaCallback(on_before_backward=look, on_before_optimizer_step=look)])
    assert seen == {"highest"}


def test_a_gpus_float32_convolutions_do_not_round_to_tf32():
    with _convolutions_in_float32():
        assert not torch.backends.cudnn.allow_tf32
    assert torch.backends.cudnn.allow_tf32
