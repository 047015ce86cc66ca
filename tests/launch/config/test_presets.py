import re
import tomllib

import pytest
import yaml
from support.running import ROOT, checked, train

pytestmark = pytest.mark.presets

NEED_MORE_KEYS = {"gym", "atari", "finite", "toytext", "none"}


def last_of(values):
    return re.findall(r"{.*?}|[^,]+", values)[-1].strip()


def options(group):
    return sorted(path.stem for path in (ROOT / "conf" / group).glob("*.yaml"))


@pytest.mark.parametrize("env", sorted(set(options("env")) - NEED_MORE_KEYS))
def test_heads_on_one_environment_differ_only_in_what_the_head_needs(env):
    configs = [
        checked(f"env={env} head={head} replay.capacity=1000").settings.dump() for head in ("c51", "qr", "dqn", "iqn")
    ]
    for config in configs:
        del config["agent"]["lr"], config["head"]
        config.pop("support", None), config.pop("projection", None)
    assert all(config == configs[0] for config in configs)


@pytest.mark.parametrize("env", sorted(set(options("env")) - NEED_MORE_KEYS))
def test_prioritized_replay_is_fully_corrected_within_the_presets_budget(env):
    settings = checked(f"env={env} recipe=paper replay=prioritized replay.capacity=1000").settings
    assert settings.replay.beta_steps <= settings.steps


def test_aliases_are_the_same_head():
    assert checked("head=categorical").settings == checked("head=c51").settings
    assert checked("head=quantile").settings == checked("head=qr").settings


@pytest.mark.parametrize(
    ("overrides", "bounds"),
    [
        ("env=acrobot support=symmetric support.v_max=7", (-7, 7)),
        ("env=cartpole support=auto", (None, None)),
        ("env=gym env.id=CartPole-v1", (None, None)),
        ("env=pong replay.capacity=100", (-10, 10)),
    ],
)
def test_the_command_line_beats_the_environments_bounds(overrides, bounds):
    support = checked(overrides).settings.head.support
    assert (support.v_min, support.v_max) == bounds


@pytest.mark.parametrize(
    ("protocol", "periods"), [("sticky", (20_000, 8000, 250_000)), ("classic", (50_000, 10_000, 10**6))]
)
def test_atari_has_the_published_settings(protocol, periods):
    settings = checked(f"recipe=paper env=breakout head=qr env.protocol={protocol} replay.capacity=10").settings
    agent = settings.agent
    assert (agent.learning_starts, agent.target_every, agent.epsilon.steps) == periods
    assert (settings.head.num_atoms, settings.head.kappa, agent.lr, agent.adam_eps) == (200, 1, 5e-5, 0.01 / 32)


@pytest.mark.parametrize(
    ("overrides", "expected"),
    [
        ("experiment=rainbow env.protocol=classic", (6.25e-5, 3, 20_000, 4, 8000)),
        ("experiment=rainbow_100k", (1e-4, 20, 1600, 1, 2000)),
        ("experiment=rainbow env=cartpole", (2e-3, 3, 1000, 4, 100)),
    ],
)
def test_rainbow_has_its_papers_settings_on_atari_and_the_presets_pace_elsewhere(overrides, expected):
    settings = checked(f"{overrides} replay.capacity=100").settings
    agent, network = settings.agent, settings.network
    assert (agent.lr, agent.n_step, agent.learning_starts, agent.train_every, agent.target_every) == expected
    assert (settings.head.name, settings.replay.name, settings.epsilon(0)) == ("c51", "prioritized", 0)
    assert (network.noisy_sigma, settings.replay.priority) == (0.1, "loss")
    assert (agent.double, network.dueling, network.noisy) == (True, True, True)


@pytest.mark.parametrize("experiment", sorted(set(options("experiment")) - {"theory", "optuna"}))
def test_every_study_trains_at_a_tiny_budget(tmp_path, experiment):
    if experiment == "highway":
        pytest.importorskip("highway_env")
    study = yaml.safe_load((ROOT / f"conf/experiment/{experiment}.yaml").read_text())
    swept = study.get("hydra", {}).get("sweeper", {}).get("params", {})
    last = " ".join(f"{key}={last_of(values)}" for key, values in swept.items() if key != "seed")
    result = train(tmp_path, f"experiment={experiment} hydra.mode=RUN {last} steps=60 eval.episodes=1 eval.max_steps=3")
    assert (result["error"], result["updates"]) == (None, 5)


def test_the_57_games_are_those_with_human_scores():
    study = yaml.safe_load((ROOT / "conf/experiment/atari57.yaml").read_text())
    listed = (ROOT / "src/distq/analysis/reports/data/atari_human_random.csv").read_text().splitlines()[1:]
    assert study["hydra"]["sweeper"]["params"]["env.game"].split(", ") == [line.split(",")[0] for line in listed]
    assert len(listed) == 57


def test_python_3_14_is_left_out():
    assert "<3.14" in tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["requires-python"]
