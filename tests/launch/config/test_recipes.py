import pytest
from support.running import checked, refused_key, request, train
from support.toys import toy

import distq
from distq.heads.quantile import Quantile

pytestmark = pytest.mark.presets

PRESETS = ["cartpole", "acrobot", "lunarlander", "mountaincar", "minatar", "breakout", "taxi", "risky", "pendulum"]


@pytest.mark.parametrize(
    ("overrides", "kind"),
    [
        ("env=frozenlake", "vector"),
        ("env=minatar", "grid"),
        (toy("Shapes", observations=2), "grid"),
        (toy("Shapes", observations=3), "image"),
        ("env=pendulum", "continuous"),
        ("env=minatar recipe.kind=vector", "vector"),
    ],
)
def test_the_recipe_goes_by_the_largest_part_of_the_observation(overrides, kind):
    config = request(overrides).config
    assert config["recipe"] == {"name": "modern", "kind": kind}
    assert (config["hardware"]["precision"] == "auto") == (kind == "image")


@pytest.mark.parametrize("env", PRESETS)
def test_only_the_papers_recipe_biases_z_and_it_has_no_extras(env):
    modern, paper = (
        request(f"env={env} head=qr replay=prioritized recipe={name}").config for name in ("modern", "paper")
    )
    assert [(config["head"]["kappa"], config["replay"]["beta"]) for config in (modern, paper)] == [(0, 1), (1, 0.4)]
    assert (paper["agent"]["n_step"], paper["agent"]["double"]) == (1, False)
    assert [paper["network"][key] for key in ("norm", "dueling", "normalize")] == ["none", False, False]


def test_minatars_large_replay_is_not_the_papers():
    modern, paper = (request(f"env=minatar recipe={name}").config for name in ("modern", "paper"))
    assert (modern["replay"]["capacity"], paper["replay"]["capacity"]) == (1_000_000, 100_000)
    assert (modern["network"]["encoder"], paper["network"]["encoder"]) == ("pooled", "auto")


def test_the_environment_beats_the_recipe_and_the_experiment_and_the_command_line_beat_both(tmp_path):
    for path, text in [
        (
            "recipe/mine",
            "defaults: [modern, _self_]\nrecipe: {vector: {agent: {n_step: 2, batch_size: 2, gamma: 0.2}}}",
        ),
        ("env/mine", "defaults: [cartpole, _self_]\nagent: {batch_size: 3, gamma: 0.3, train_every: 3}"),
        ("experiment/mine", "agent: {gamma: 0.4, train_every: 4}"),
    ]:
        (tmp_path / path).parent.mkdir()
        (tmp_path / f"{path}.yaml").write_text(f"# @package _global_\n{text}")
    agent = request("recipe=mine env=mine experiment=mine agent.train_every=5", tmp_path).config["agent"]
    assert [agent[key] for key in ("n_step", "batch_size", "gamma", "train_every")] == [2, 3, 0.4, 5]


def test_a_key_for_all_kinds_in_the_users_recipe_beats_the_tables(tmp_path):
    (tmp_path / "recipe").mkdir()
    (tmp_path / "recipe/mine.yaml").write_text("# @package _global_\ndefaults: [modern, _self_]\nagent: {n_step: 2}")
    composed = request("recipe=mine", tmp_path)
    assert composed.config["agent"]["n_step"] == 2


def test_a_typo_in_a_recipe_raises(tmp_path):
    (tmp_path / "recipe").mkdir()
    (tmp_path / "recipe/mine.yaml").write_text("# @package _global_\nrecipe: {vector: {agent: {nstep: 2}}}")
    assert refused_key("recipe=mine", tmp_path) == "agent.nstep"


def test_typing_target_every_alone_chooses_hard_target_updates():
    taus = [request(f"env=pendulum {typed}").config["agent"]["target_tau"] for typed in ("", "agent.target_every=9")]
    assert taus == [pytest.approx(0.005), None]
    assert not request("env=breakout agent.target_every=9").config["agent"]["act_averaged"]


class Same(Quantile):
    pass


class Particles(Quantile):
    def loss(self, prediction, target):
        return (prediction.values[..., None] - target[..., None, :]).abs().mean((-1, -2))


class ParticlesChild(Particles):
    pass


def first_weights(overrides):
    preflight = checked(f"env=minatar head=qr {overrides}")
    return preflight.settings.build_network(preflight.spaces).state_dict()


def test_a_subclass_that_changes_nothing_starts_from_the_same_weights():
    parent, same = first_weights(""), first_weights(f"head._target_={__name__}.Same head.name=same")
    assert all(parent[name].equal(same[name]) for name in parent)


@pytest.mark.parametrize(
    ("head", "typed", "zero"),
    [
        ("Same", "", True),
        ("Particles", "", False),
        ("ParticlesChild", "", False),
        ("Particles", "network.zero_output=true", True),
    ],
)
def test_a_head_with_its_own_loss_starts_at_random_unless_asked(head, typed, zero):
    *_, weight, _ = first_weights(f"head._target_={__name__}.{head} {typed}").values()
    assert (not weight.any()) == zero


@pytest.mark.parametrize("overrides", ["", "env=minatar", "env=pendulum", "env=coin", "env=pong recipe=paper"])
def test_fqf_has_as_many_levels_as_iqn(overrides):
    fqf, iqn = (request(f"head={head} {overrides}").config["head"]["num_atoms"] for head in ("fqf", "iqn"))
    assert fqf == iqn != 51


def test_a_users_environment_is_not_copied_unasked():
    assert [checked(env).settings.env.num_envs for env in ("env=gym env.id=CartPole-v1", toy("Counter"))] == [4, 1]


LEARN = (
    "steps=6000 env.num_envs=8 agent.batch_size=64 agent.lr=0.01 agent.lr_scale.end=0.01 agent.lr_scale.steps=5000 "
    "agent.n_step=5 "
    "replay.capacity=6000 agent.gamma=1 agent.epsilon.end=0.8 eval.every=0 log.every=0 checkpoint.every=0"
)


def test_prioritized_replay_learns_a_gambles_true_mean(tmp_path):
    gamble = "env=finite env.states=[[[{probability:0.75,reward:0},{probability:0.25,reward:10}]]]"
    train(tmp_path, f"{gamble} {LEARN} replay=prioritized")
    assert distq.load(tmp_path).distribution(0).mean().item() == pytest.approx(2.5, abs=0.2)


@pytest.mark.parametrize(("overrides", "mean"), [("", 3), ("agent.cut_traces=false", 0.6 * 3 + 0.4 * 1)])
def test_exploration_stays_out_of_an_n_step_return(tmp_path, overrides, mean):
    choice = "env=finite env.states=[[[{to:1}],[{to:1}]],[[{reward:1}],[{reward:3}]]]"
    train(tmp_path, f"{choice} {LEARN} head=dqn {overrides}")
    assert distq.load(tmp_path).distribution(0).mean().tolist() == pytest.approx([mean] * 2, abs=0.15)


def test_held_random_actions_do_not_bias_a_fixed_policys_return(tmp_path):
    choice = "env=finite env.states=[[[{to:1}],[{to:1}]],[[{reward:0}],[{reward:1}]]]"
    train(tmp_path, f"{choice} {LEARN} head=dqn policy=uniform agent.explore_for=2")
    assert distq.load(tmp_path).distribution(0).mean().tolist() == pytest.approx([0.5, 0.5], abs=0.05)
