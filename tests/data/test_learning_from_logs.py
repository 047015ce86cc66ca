import numpy as np
import onnxruntime
import pandas as pd
import pytest
from scipy import stats
from support.running import Listener, StopAt, job, outcome, result, train, train_pack

import distq
from distq.analysis.evaluation.closing_lines import closing_lines
from distq.errors import ConfigError

QUICK = "steps=600 agent.gamma=1 agent.lr=0.01 agent.lr_scale.steps=600 agent.batch_size=64 eval.every=0 log.every=300"
QUICK += " checkpoint.every=0 head.num_atoms=21"
START = np.zeros(1, np.float32)


def write(path, actions, rewards):
    """Write a log of arrays (episode, step), with the step as observation. Return the overrides that read it."""
    episode, step = np.indices(actions.shape).reshape(2, -1)
    columns = {"episode": episode, "x": step, "action": actions.ravel(), "reward": rewards.ravel()}
    pd.DataFrame(columns | {"terminated": step == step.max()}).to_csv(path, index=False)
    return f"env=none data=table data.path={path}"


@pytest.fixture
def costs(tmp_path):
    """In each of two steps action 0 costs 2, and the rarer action 1 costs 0 or 2. Action 2 is never taken."""
    rng = np.random.default_rng(0)
    actions = (rng.random((2000, 2)) < 0.2).astype(int)
    return (
        write(tmp_path / "log.csv", actions, -2 + 2 * actions * rng.integers(2, size=actions.shape)) + " data.actions=3"
    )


def test_control_improves_on_the_log_and_takes_no_action_that_it_lacks(tmp_path, costs):
    outcome = train(tmp_path / "run", f"{costs} {QUICK} head=qr")
    assert outcome["eval_return_mean"] == pytest.approx(-2, abs=0.25)
    assert outcome["estimate"]["logged"] == pytest.approx(-3.6, abs=0.1)
    assert outcome["evaluation"]["held_out/bias"] == pytest.approx(0, abs=0.25)
    assert outcome["updates"] == outcome["steps"] == 600
    agent = distq.load(tmp_path / "run")
    assert agent.distribution(START).mean().argmax() == 2  # nothing has taught it that this is no bargain
    assert agent.act(START) == 1
    assert agent.act(START, mask=[0, 0, 1]) == 2
    agent.export(tmp_path / "agent.onnx")
    model = onnxruntime.InferenceSession(tmp_path / "agent.onnx")
    assert model.run(["action"], {"observation": START[None]})[0].tolist() == [1]


def test_a_rarer_action_must_promise_more_and_z_does_not_pay_for_that(tmp_path, costs):
    """Action 1 is 4 times rarer and 1 better. The logged returns have a standard deviation of about 1.2."""
    outcome = train(tmp_path / "run", f"{costs} {QUICK} head=qr data.caution=2")
    assert distq.load(tmp_path / "run").act(START) == 0
    assert distq.load(tmp_path / "run").distribution(START).mean()[:2].tolist() == pytest.approx([-4, -3], abs=0.3)
    assert outcome["eval_return_mean"] == pytest.approx(-4, abs=0.1)


def test_a_z_that_held_out_episodes_contradict_gives_no_estimate(tmp_path, costs):
    outcome = train(tmp_path / "run", f"{costs} {QUICK} head=qr agent.lr=0 steps=10")
    assert outcome["evaluation"]["held_out/bias"] > 1  # Z is still about 0, and any policy costs at least 2
    assert outcome["eval_return_mean"] is None


def test_a_function_s_z_is_learned_from_another_policy_s_log(tmp_path, costs):
    train(tmp_path / "run", f"{costs} {QUICK} policy=function policy.function=support.rules.second")
    atoms, probs = distq.load(tmp_path / "run").distribution(START, 1)
    masses = [float(probs[(atoms - value).abs() < 1].sum()) for value in (-4, -2, 0)]
    assert masses == pytest.approx([0.25, 0.5, 0.25], abs=0.08)


def test_atoms_reach_returns_beyond_the_log_s(tmp_path):
    actions = np.eye(4, dtype=int)[np.arange(1000) % 4]  # no episode earns more than 1, and always acting earns 4
    keys = f"{write(tmp_path / 'log.csv', actions, actions)} {QUICK} steps=2000 agent.lr_scale.steps=2000"
    assert train(tmp_path / "run", keys)["eval_return_mean"] == pytest.approx(4, abs=0.2)


def test_a_policy_that_the_log_does_not_cover_gets_no_score(tmp_path, costs):
    rules = [
        f"policy=function policy.function=support.rules.{name} seed={seed}"
        for name in ("first", "third")
        for seed in (0, 1)
    ]
    keys = f"{costs} {QUICK} steps=300 eval.every=100"
    *_, covered, uncovered, _ = (train(tmp_path / "runs" / str(i), f"{keys} {rule}") for i, rule in enumerate(rules))
    assert (covered["evaluation"]["data/rare_actions"], uncovered["evaluation"]["data/rare_actions"]) == (0, 1)
    assert uncovered["eval_return_mean"] is None
    assert not any(name.startswith(("eval/", "z/")) for name in uncovered["evaluation"])
    assert closing_lines(uncovered)[-1] == "No estimate: the log does not cover this policy."
    report = distq.report(tmp_path / "runs")
    table = report.table.set_index("policy.function")
    assert table.loc["support.rules.third", "verdict"] == "no score"
    assert np.isnan(table.loc["support.rules.third", "mean"])
    assert not any("metrics.csv" in caution for caution in report.cautions)
    # The seeds' spread is the estimate's own uncertainty, so it is not divided by their number.
    scores = [result(tmp_path / "runs" / name)["eval_return_mean"] for name in "01"]
    half = stats.t.ppf(0.975, 1) * np.std(scores, ddof=1) * np.sqrt(1 + 1 / 2)
    assert table.loc["support.rules.first", "ci_high"] == pytest.approx(np.mean(scores) + half)


def test_a_log_with_too_few_episodes_gives_no_estimate(tmp_path):
    actions = np.zeros((4, 2), int)
    outcome = train(tmp_path / "run", f"{write(tmp_path / 'log.csv', actions, actions + 1)} steps=10")
    assert outcome["eval_return_mean"] is None
    assert closing_lines(outcome)[-1] == "No estimate: the log has too few episodes to hold out 5."


def test_held_out_episodes_are_not_learned_from(tmp_path):
    """Each episode has a state and a reward of its own, which only learning it by heart could predict."""
    rewards = np.random.default_rng(0).choice([-1, 1], 30)
    table = pd.DataFrame(np.eye(30)).assign(episode=range(30), action=0, reward=rewards, terminated=1)
    table.to_csv(tmp_path / "log.csv", index=False)
    row = train(tmp_path / "run", f"env=none data=table data.path={tmp_path}/log.csv {QUICK} head=qr")["evaluation"]
    assert row["held_out/crps"] > 0.4
    learned = distq.load(tmp_path / "run").distributions(np.eye(30, dtype=np.float32)).mean()[:, 0].numpy()
    assert 15 <= (np.abs(learned - rewards) < 0.05).sum() < 30


def test_an_actor_stays_near_the_logged_actions(tmp_path):
    actions = np.random.default_rng(0).uniform(0.2, 0.6, (1000, 1))
    keys = f"{write(tmp_path / 'log.csv', actions, actions)} data.actions=[-2,2] {QUICK} head=qr"
    estimate = train(tmp_path / "run", keys)["eval_return_mean"]
    (action,) = distq.load(tmp_path / "run").act(START)
    assert 0.5 < action < 0.62
    assert estimate == pytest.approx(action, abs=0.03)
    rule = train(tmp_path / "rule", f"{keys} policy=function policy.function=support.rules.half")
    assert rule["eval_return_mean"] == pytest.approx(0.5, abs=0.02)


def test_cql_lowers_what_the_log_lacks_and_is_labelled_as_biased(tmp_path, costs):
    outcome = train(tmp_path / "run", f"{costs} {QUICK} head=qr algorithm=cql data.support=0")
    assert distq.load(tmp_path / "run").distribution(START).mean().argmin() == 2
    assert outcome["biased_z"]
    assert outcome["eval_return_mean"] is None


@pytest.mark.parametrize("keys", ["", "head=qr head.num_atoms=8 policy=cvar policy.alpha=0.5 replay=prioritized"])
def test_packed_and_resumed_runs_are_the_lone_run(tmp_path, costs, keys):
    keys, progress = f"{costs} steps=230 eval.every=150 {keys}", Listener()
    train(tmp_path / "lone", keys)
    train_pack([job(tmp_path / "packed", keys), job(tmp_path / "other", f"{keys} seed=1")], progress)
    assert train(tmp_path / "resumed", keys, StopAt(200))["status"] == "interrupted"
    assert train(tmp_path / "resumed", keys)["exact_resume"]
    assert outcome(tmp_path / "lone") == outcome(tmp_path / "packed") == outcome(tmp_path / "resumed")
    assert not progress.said  # so the update was captured


def test_lightning_drives_it_too(tmp_path, costs):
    assert train(tmp_path / "run", f"{costs} steps=30 hardware.capture=false")["updates"] == 30


def test_a_run_continues_from_a_moved_log_and_not_from_an_edited_one(tmp_path, costs):
    train(tmp_path / "run", f"{costs} steps=20")
    moved = (tmp_path / "log.csv").rename(tmp_path / "moved.csv")
    assert train(tmp_path / "run", f"{costs} steps=40 data.path={moved}")["exact_resume"]
    moved.write_text(moved.read_text().replace("-2", "-3", 1))
    assert "data.sha256" in train(tmp_path / "run", f"{costs} steps=60 data.path={moved}")["error"]


def test_an_environment_gives_the_score(tmp_path):
    actions = np.zeros((50, 1), int)  # only the safe route is logged
    keys = write(tmp_path / "log.csv", actions, actions - 1)
    outcome = train(tmp_path / "run", f"{keys} env=risky {QUICK} steps=200 head=qr eval.episodes=20")
    assert set(outcome["eval_scores"]) == {3, 5}
    assert outcome["evaluation"]["data/uncovered"] == 0


def test_a_function_is_evaluated_in_an_environment(tmp_path):
    keys = "env=risky policy=function policy.function=support.rules.first eval.episodes=20 steps=100"
    outcome = train(tmp_path / "run", keys)
    assert set(outcome["eval_scores"]) == {3, 5}
    assert "calibration/wasserstein" in outcome["evaluation"]
    with pytest.raises(ConfigError, match="cannot be exported"):
        distq.load(tmp_path / "run").export(tmp_path / "agent.onnx")
