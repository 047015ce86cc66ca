import pytest
import torch
from pytorch_lightning.callbacks import LambdaCallback
from support.running import StopAt, column, outcome, result, train
from support.toys import toy
from torch.nn.utils import parameters_to_vector

from distq.algorithms.q_learning import QLearning
from distq.storage import checkpoint
from distq.storage.folder import RunFolder


def saved(path):
    return checkpoint.load(RunFolder(path).checkpoint)


@pytest.mark.parametrize("envs", [1, 4, 8])
def test_the_clock_is_environment_steps_for_any_number_of_environments(tmp_path, envs):
    train(tmp_path, f"steps=1000 agent.learning_starts=200 agent.train_every=4 eval.every=0 env.num_envs={envs}")
    assert (result(tmp_path)["updates"], saved(tmp_path)["algorithm"]["attributes"]["target_syncs"]) == (
        200,
        19,
    )  # the 20th follows
    assert max(column(tmp_path, "train/loss")) == 1000


def test_target_syncs_do_not_wait_for_an_update(tmp_path, monkeypatch):
    changes, sync = [], QLearning.begin_update

    def watched(self, step):
        before = parameters_to_vector(self.target.parameters())
        sync(self, step)
        changes.append(not torch.equal(before, parameters_to_vector(self.target.parameters())))

    monkeypatch.setattr(QLearning, "begin_update", watched)
    train(
        tmp_path,
        "steps=5020 agent.target_every=501 agent.train_every=10 eval.every=0 "
        "checkpoint.every=0 log.every=0 agent.epsilon.end=1",
    )
    assert sum(changes) == 10


def test_replay_never_joins_an_episodes_end_to_the_next_start(tmp_path):
    def watch(trainer, module, batch, index):
        pairs.update(zip(batch.observation[:, 0].tolist(), batch.next_observation[:, 0].tolist(), strict=True))

    pairs = set()
    train(
        tmp_path,
        f"{toy('Counter', terminal='false')} env.num_envs=2 agent.n_step=1",
        callbacks=[LambdaCallback(on_train_batch_start=watch)],
    )
    assert pairs == {(0, 1), (1, 2), (2, 3)}


def test_a_resume_remembers_epsilon_and_the_replay(tmp_path):
    overrides = "steps=1000 agent.epsilon.end=0.1 agent.epsilon.steps=1000 replay.capacity=1000 eval.every=0"
    train(tmp_path, overrides, StopAt(500))
    assert saved(tmp_path)["data"]["buffer"]["steps"] == 500
    train(tmp_path, overrides, StopAt(550))
    assert [column(tmp_path, "train/epsilon")[step] for step in (500, 550)] == pytest.approx([0.55, 0.505])


def test_a_random_action_is_held_for_explore_for_steps(tmp_path):
    train(tmp_path, f"{toy('Counter', length=1000)} agent.epsilon.end=1 agent.explore_for=30")
    held = saved(tmp_path)["data"]["collector"]["envs"][0]["actions"].view(10, 30)
    assert (held == held[:, :1]).all()
    assert held.unique().tolist() == [0, 1]


def test_seed_zero_is_a_seed(tmp_path):
    first, again, other = (
        train(tmp_path / name, f"seed={seed}")["weights_sha256"] for name, seed in [("a", 0), ("b", 0), ("c", 1)]
    )
    assert first == again != other


def test_evaluating_logging_and_saving_never_change_the_weights(tmp_path):
    train(tmp_path / "often", "eval.every=30 log.every=7 checkpoint.every=11")
    train(tmp_path / "never", "eval.every=0 log.every=0 checkpoint.every=0")
    assert outcome(tmp_path / "often")[:4] == outcome(tmp_path / "never")[:4]


@pytest.mark.parametrize("envs", [1, 8])
def test_only_an_action_other_than_the_policys_cuts_a_trace(tmp_path, envs):
    def watch(trainer, module, batch, index):
        discounts.extend(batch.discount.tolist())

    discounts = []
    overrides = f"{toy('Counter', length=1000)} env.num_envs={envs} agent.n_step=2 agent.gamma=0.5 agent.epsilon.end=1"
    train(tmp_path, f"{overrides} steps=400", callbacks=[LambdaCallback(on_train_batch_start=watch)])
    assert discounts.count(0.25) / len(discounts) == pytest.approx(0.5, abs=0.12)  # of two actions, one is greedy
