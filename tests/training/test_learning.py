"""Each agent learns a return distribution that is known on paper, through the real entry point."""

import pytest
import torch
from support.running import column, command, merged, result
from support.toys import toy

import distq
from distq.maths.distribution import Distribution

pytestmark = pytest.mark.presets

QUICK = (
    "steps=8000 env.num_envs=8 agent.train_every=8 agent.lr=0.01 agent.lr_scale.end=0.02 agent.lr_scale.steps=8000 "
    "agent.learning_starts=200 agent.target_every=80 agent.batch_size=64 network.hidden=[32] eval.every=0 "
    "eval.episodes=20 logger=none name=run"
)
UNIFORM = Distribution.equal(torch.linspace(0, 2, 2001))
SAFE = Distribution.equal(torch.tensor([2.7, 4.5]))
RISKY = Distribution(torch.tensor([-4.5, 6.48, 9.72]), torch.tensor([0.2, 0.4, 0.4]))
# State 1 pays 1 for action 0 and 3 for action 1, so Z at the start is the policy's own.
CHOICE = (
    "env=finite env.states=[[[{to:1}],[{to:1}]],[[{reward:1}],[{reward:3}]]] "
    "agent.gamma=1 steps=4000 agent.lr_scale.steps=3500 support.v_min=0 support.v_max=4"
)


def learn(folder, overrides):
    folder.mkdir(exist_ok=True)
    ended = command(folder, "train", *merged(QUICK, overrides))
    assert ended.code == 0, ended.text
    return distq.load(folder / "outputs/run")


@pytest.mark.parametrize(
    "overrides",
    [
        "head=c51",
        "head=c51 projection=stochastic support=auto agent.n_step=2",
        "head=c51 support=symlog network.dueling=true network.noisy=true replay=prioritized replay.beta_steps=3000",
        "head=qr head.num_atoms=31 agent.double=true",
        "head=iqn head.num_atoms=16 agent.batch_size=32",
        "head=fqf head.num_atoms=16 agent.batch_size=32",
    ],
)
def test_the_coins_return_is_uniform(tmp_path, overrides):
    assert distq.wasserstein(*learn(tmp_path, f"env=coin {overrides}").distribution(0), *UNIFORM) < 0.07
    assert result(tmp_path / "outputs/run")["evaluation"]["calibration/wasserstein"] < 0.07


@pytest.mark.parametrize("overrides", ["head=dqn", "projection=two_hot", "projection=hl_gauss"])
def test_what_learns_only_the_mean_shows_only_the_mean(tmp_path, overrides):
    atoms, probs = learn(tmp_path, f"env=coin steps=4000 {overrides}").distribution(0)
    assert (atoms.item(), probs.item()) == (pytest.approx(1, abs=0.08), 1)
    logged = result(tmp_path / "outputs/run")["evaluation"]
    assert {name.partition("calibration/")[2] for name in logged} == {"", "bias", "start_mean", "start_bias"}


@pytest.mark.parametrize(
    ("head", "also"),
    [("c51", ""), ("qr", "target=munchausen"), ("iqn head.num_atoms=10", "replay=prioritized replay.beta_steps=2000")],
)
def test_step_cvar_takes_the_safe_route_where_greedy_takes_the_risky_one(tmp_path, head, also):
    greedy = learn(tmp_path / "greedy", f"env=risky head={head}")
    atoms, probs = greedy.distribution(0)
    assert distq.wasserstein(atoms[0], probs[0], *SAFE) < 0.4
    assert distq.wasserstein(atoms[1], probs[1], *RISKY) < 0.7
    wary = learn(tmp_path / "cvar", f"env=risky head={head} policy=step_cvar {also}")
    assert (greedy.act(0), wary.act(0)) == (1, 0)


def test_prioritized_replay_comes_to_favour_what_stays_surprising(tmp_path):
    sure_or_coin = "env.states=[[[{reward:1}],[{probability:0.5,reward:0},{probability:0.5,reward:2}]]]"
    in_real_units = "head=dqn agent.scale_returns=false replay=prioritized replay.alpha=1"
    learn(tmp_path, f"env=finite {sure_or_coin} {in_real_units} steps=2000")
    priorities = torch.load(tmp_path / "outputs/run/checkpoints/resume.pt")["data"]["sampler"]["priorities"]
    assert priorities.quantile(torch.tensor([0.2, 0.8]).double()).tolist() == pytest.approx([0, 1], abs=0.25)


@pytest.mark.parametrize(
    ("size", "overrides"),
    [
        (8, "network.encoder=impala"),
        (36, "experiment=rainbow"),
        (25, "experiment=rainbow_100k ~env.protocol agent.n_step=3"),
    ],
)
def test_an_agent_learns_from_pictures(tmp_path, size, overrides):
    short = "steps=1600 agent.lr=0.002 agent.batch_size=16 support.v_min=0 support.v_max=3 head.num_atoms=7"
    learn(tmp_path, f"{toy('Lights', size=size)} {short} replay.capacity=1600 hardware.threads=1 {overrides}")
    assert result(tmp_path / "outputs/run")["eval_return_mean"] == 3  # random play gets 1.5


def test_a_fixed_policys_own_return_is_learned_whatever_epsilon_and_n(tmp_path):
    (tmp_path / "table.csv").write_text("0.5,0.5\n0.9,0.1\n")
    learn(tmp_path / "greedy", f"{CHOICE} head=dqn steps=1000")
    table = f"policy=table policy.path={tmp_path}/table.csv"
    for index, (overrides, share_of_3) in enumerate(
        [
            ("policy=uniform", 0.5),
            (table, 0.1),
            (f"{table} agent.n_step=2", 0.1),
            (f"policy=saved policy.path={tmp_path}/greedy/outputs/run head=qr", 1),
        ]
    ):
        z = learn(tmp_path / str(index), f"{CHOICE} agent.epsilon.end=1 {overrides}").distribution(0)
        assert (z.probs * (z.atoms > 2)).sum(-1).tolist() == pytest.approx([share_of_3] * 2, abs=0.06)


def test_munchausen_widens_the_gap_between_actions(tmp_path):
    q = learn(tmp_path, f"{CHOICE} head=dqn target=munchausen").distribution(1).mean()
    assert q.tolist() == pytest.approx([1 - 0.9, 3], abs=0.05)  # the worse action's bonus is α times the floor


def test_values_are_bootstrapped_through_a_time_limit(tmp_path):
    z = learn(
        tmp_path, "env=finite env.states=[[[{reward:1,to:0}]]] env.time_limit=2 agent.gamma=0.8 head=dqn steps=4000"
    ).distribution(0)
    assert z.mean().item() == pytest.approx(5, abs=0.05)


@pytest.mark.parametrize(
    ("bounds", "words"),
    [("support.v_min=0 support.v_max=4", "clips"), ("support.v_min=-500 support.v_max=500", "atoms lie outside")],
)
def test_bad_bounds_get_overrides_to_paste(tmp_path, bounds, words):
    overrides = f"{toy('Counter', length=10)} agent.gamma=0.9 steps=3000 agent.epsilon.end=1 {bounds}"
    text = command(tmp_path, "train", *merged(QUICK, overrides)).text
    assert words in text
    advice = result(tmp_path / "outputs/run")["support_advice"]["overrides"]
    assert f"Try: {advice}" in text
    low, high = (float(word.partition("=")[2]) for word in advice.split())
    assert low == 0
    assert (1 - 0.9**10) / 0.1 < high < 10
    assert (max(column(tmp_path / "outputs/run", "support/clipped").values()) > 0.2) == (words == "clips")
