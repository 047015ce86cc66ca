import pytest
import yaml
from support.running import ROOT, checked, refused_key, request

from distq.envs.registered import Registered
from distq.errors import ConfigError
from distq.heads.implicit import Implicit
from distq.heads.quantile import Quantile
from distq.launch.config.compose import composing
from distq.launch.config.overrides import as_meant
from distq.storage.folder import RunFolder
from distq.storage.identity import flatten

HEADER = "# @package _global_\n"


class MyQuantile(Quantile):
    pass


class MyImplicit(Implicit):
    pass


class Maze(Registered):
    agent: dict


@pytest.fixture
def with_file(tmp_path):
    """Return a function that saves a user's file, and returns the settings that the overrides then give."""

    def settings(name, text, overrides):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(text.encode())
        return flatten(checked(overrides, tmp_path).settings.dump())

    return settings


def test_the_users_copy_of_a_shipped_file_wins(with_file):
    text = f"{HEADER}defaults: [gym, _self_]\nenv: {{id: Acrobot-v1}}\nagent: {{batch_size: 7}}"
    assert with_file("env/acrobot.yaml", text, "env=acrobot")["agent.batch_size"] == 7


def test_a_later_file_wins_and_a_note_names_the_users_value_that_lost(with_file, tmp_path):
    text = "defaults: [uniform, _self_]\ncapacity: 777"
    assert with_file("replay/own.yaml", text, "replay=own env=pendulum")["replay.capacity"] == 777
    assert with_file("replay/own.yaml", text, "replay=own replay.capacity=888")["replay.capacity"] == 888
    overridden = request("replay=own env=cartpole", tmp_path)
    assert overridden.config["replay"]["capacity"] == 10_000
    assert ["replay.capacity in own.yaml" in note for note in overridden.notes] == [True]


def test_a_policys_file_gives_a_computed_default_that_a_typed_value_beats(with_file):
    text = HEADER + "policy: {_target_: distq.policies.greedy.Greedy}\n"
    text += "head:\n  num_atoms: ${widest:${tuned:num_atoms,51},${agent.batch_size}}"
    typed = ["", "agent.batch_size=8", "env=frozenlake", "head.num_atoms=5"]
    values = [with_file("policy/own.yaml", text, f"head=qr policy=own {more}")["head.num_atoms"] for more in typed]
    assert values == [64, 51, 200, 5]


def test_values_are_set_added_and_deleted_as_in_hydra():
    config = request("network.hidden.1=7 +env.kwargs.a.b=1 ++seed=3 support={v_max:9} ~logger.entity").config
    assert (config["network"]["hidden"], config["env"]["kwargs"], config["seed"]) == ([128, 7], {"a": {"b": 1}}, 3)
    assert (config["support"]["v_min"], config["support"]["v_max"], "entity" in config["logger"]) == (0, 9, False)
    assert refused_key("network.hidden.2=7") == "network.hidden.2"
    assert refused_key("support={vmax:9}") == "support.vmax"


def test_a_users_environment_may_have_a_field_named_like_a_section(with_file):
    values = with_file("env/own.yaml", f"_target_: {__name__}.Maze\nid: CartPole-v1\nagent: {{speed: 2}}", "env=own")
    assert values["env.agent.speed"] == 2


@pytest.mark.parametrize(
    ("name", "start"),
    [
        ("own.yaml", f"---\n{HEADER}"),
        ("own.yaml", f"\ufeff{HEADER}"),
        ("own.yaml", f"# mine\r\n{HEADER}"),
        ("own.yaml", ""),
        ("own.yml", HEADER),
    ],
)
def test_a_file_is_read_as_people_save_it(with_file, name, start):
    text = f"{start}defaults:\n  - override /env: acrobot\nsupport:\u00a0{{v_min: −7}}\n"
    values = with_file(f"experiment/{name}", text, "experiment=own")
    assert (values["env.name"], values["support.v_min"]) == ("acrobot", -7)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("defaults: [cartpole, _self_]\nagent: {gamma: 0.9}", "needs the first line `# @package _global_`"),
        ("defaults: [cartpole, {override /head: qr}]", "needs the first line"),
        (f"{HEADER}defaults: cartpole", "defaults must be a list"),
        (f"{HEADER}defaults: [own, _self_]", "name the file itself"),
        (f"{HEADER}agent:\n\tgamma: 0.9", "own.yaml is not valid YAML"),
        (f"{HEADER}defaults: [cartpole, _self_]\nname: 1.10", "name: YAML reads it as 1.1"),
    ],
)
def test_a_file_that_cannot_be_read_as_meant_raises_with_the_cause(with_file, text, message):
    with pytest.raises(ConfigError, match=message):
        with_file("env/own.yaml", text, "env=own")


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("{vmin: 0}", "tuned.vmin: .* Did you mean v_min?"),
        ("{gamma: 0.9}", "tuned.gamma: .* Set agent.gamma itself"),
        ("{qr: {n_step: 3}}", "tuned.qr.n_step: .* Set agent.n_step itself"),
        ("{quantile: {num_atoms: 7}}", "no head has the name quantile. The heads are c51, dqn, .*qr"),
        ("{learning_starts: 5}", "Set agent.learning_starts itself"),
    ],
)
def test_a_tuned_value_that_nothing_reads_raises(with_file, table, message):
    with pytest.raises(ConfigError, match=message):
        with_file("env/own.yaml", f"{HEADER}defaults: [cartpole, _self_]\ntuned: {table}", "env=own")


def test_the_users_tuned_values_beat_a_presets_and_may_serve_other_jobs(with_file):
    table = "{lr: 0.5, beta_steps: 9, qr: {kappa: 2}, sticky: {target_every: 9}}"
    values = with_file(
        "env/own.yaml", f"{HEADER}defaults: [pong, _self_]\ntuned: {table}", "env=own recipe=paper replay.capacity=9"
    )
    assert (values["agent.lr"], values["agent.target_every"]) == (0.5, 9)


@pytest.mark.parametrize(
    ("parent", "target", "env"),
    [
        ("qr", "distq.heads.quantile.Quantile", "pong"),
        ("c51", "distq.heads.categorical.Categorical", "pong"),
        ("qr", f"{__name__}.MyQuantile", "pong"),
        ("iqn", f"{__name__}.MyImplicit", "pong"),
        ("iqn", f"{__name__}.MyImplicit", "coin"),
    ],
)
def test_a_derived_head_differs_from_its_parent_only_in_name_and_class(with_file, parent, target, env):
    overrides = f"env={env} recipe=paper replay.capacity=10"
    shipped = flatten(checked(f"head={parent} {overrides}").settings.dump())
    values = with_file("head/own.yaml", f"_target_: {target}\nname: own", f"head=own {overrides}")
    assert values == shipped | {"head.name": "own", "head._target_": target}


def test_a_derived_heads_own_values_beat_its_ancestors(with_file):
    with_file("head/own.yaml", f"_target_: {__name__}.MyImplicit\nname: own\ncosines: 3", "")
    values = with_file(
        "env/own.yaml", f"{HEADER}defaults: [acrobot, _self_]\ntuned: {{own: {{num_atoms: 4}}}}", "head=own env=own"
    )
    assert (values["head.cosines"], values["head.num_atoms"]) == (3, 4)


def test_a_saved_config_gives_its_settings_and_takes_overrides(with_file):
    saved = checked("head=qr env=pong replay=prioritized replay.capacity=100").settings.dump()
    assert with_file("config.yaml", yaml.safe_dump(saved), "seed=3") == flatten(saved) | {"seed": 3}
    with pytest.raises(ConfigError, match="head: the config file has its own"):
        with_file("config.yaml", yaml.safe_dump(saved), "head=c51")


def test_a_copy_of_a_stored_config_is_brought_up_to_todays_format(with_file):
    stored = ROOT / "tests/storage/format-2/vector"
    values = with_file("config.yaml", "format: 2\n" + (stored / "config.yaml").read_text(), "")
    assert values == flatten(RunFolder(stored).config())


@pytest.mark.parametrize("name", ["1.10", "1e3", "007", "true", "übung", "two words"])
def test_a_name_is_the_text_that_was_typed(name):
    with composing(None) as composer:
        outline = composer.outline([as_meant(f"name={name}")])
        assert (outline.name, outline.hydra.run.dir) == (name, f"outputs/{name}")


def test_a_pasted_minus_is_a_minus_and_another_odd_sign_is_named():
    assert request("support.v_min=−10").config["support"]["v_min"] == -10
    with pytest.raises(ConfigError, match="MULTIPLICATION SIGN"):
        request("network.hidden=[2×64]")
