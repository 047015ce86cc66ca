from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import yaml
from running import ROOT, checked, request

from distq.config.loader import compose
from distq.errors import BadInput
from distq.heads.implicit import Implicit
from distq.heads.quantile import Quantile
from distq.storage.identity import flatten

HEADER = "# @package _global_\n"


class MyQuantile(Quantile):
    pass


class MyImplicit(Implicit):
    pass


@pytest.fixture
def own(tmp_path):
    """Saves a file in the user's folder, and returns the settings that some overrides then give."""

    def settings(name, text, overrides):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(text.encode())
        return flatten(checked(overrides, tmp_path).settings.dump())

    return settings


def test_the_list_of_shipped_files_is_whole():
    files = sorted(str(path.relative_to(ROOT / "conf").with_suffix("")) for path in ROOT.glob("conf/**/*.yaml"))
    assert (ROOT / "conf/shipped.txt").read_text().splitlines()[1:] == files


def test_the_users_copy_of_a_shipped_file_wins(own):
    text = (ROOT / "conf/env/acrobot.yaml").read_text().replace("batch_size: 128", "batch_size: 7")
    assert own("env/acrobot.yaml", text, "env=acrobot")["agent.batch_size"] == 7


def test_the_users_option_beats_a_preset_and_the_command_line_beats_both(own):
    text = "defaults: [uniform, _self_]\ncapacity: 777"
    assert own("replay/own.yaml", text, "replay=own env=cartpole")["replay.capacity"] == 777
    assert own("replay/own.yaml", text, "replay=own replay.capacity=888")["replay.capacity"] == 888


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
def test_a_file_is_read_as_people_save_it(own, name, start):
    text = f"{start}defaults:\n  - override /env: acrobot\nsupport:\u00a0{{v_min: −7}}\n"
    found = own(f"experiment/{name}", text, "experiment=own")
    assert (found["env.name"], found["support.v_min"]) == ("acrobot", -7)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("defaults: [cartpole, _self_]\nagent: {gamma: 0.9}", "needs the first line `# @package _global_`"),
        ("defaults: [cartpole, {override /head: qr}]", "needs the first line"),
        (f"{HEADER}defaults: cartpole", "defaults must be a list"),
        (f"{HEADER}defaults: [own, _self_]", "name the file itself"),
        (f"{HEADER}agent:\n\tgamma: 0.9", "own.yaml is not valid YAML"),
        (f"{HEADER}defaults: [cartpole, _self_]\nname: 1.10", "name: YAML reads it as 1.1"),
    ],
)
def test_a_file_that_cannot_be_read_as_meant_is_told_why(own, text, words):
    with pytest.raises(BadInput, match=words):
        own("env/own.yaml", text, "env=own")


@pytest.mark.parametrize(
    ("table", "words"),
    [
        ("{vmin: 0}", "tuned.vmin: .* Did you mean v_min?"),
        ("{gamma: 0.9}", "tuned.gamma: .* Set agent.gamma itself"),
        ("{qr: {n_step: 3}}", "tuned.qr.n_step: .* Set agent.n_step itself"),
        ("{quantile: {num_atoms: 7}}", "no head has the name quantile. The heads are c51, dqn, .*qr"),
        ("{learning_starts: 5}", "Set agent.learning_starts itself"),
    ],
)
def test_a_tuned_value_that_nothing_reads_is_refused(own, table, words):
    with pytest.raises(BadInput, match=words):
        own("env/own.yaml", f"{HEADER}defaults: [cartpole, _self_]\ntuned: {table}", "env=own")


def test_the_users_tuned_values_beat_a_presets_and_may_serve_other_jobs(own):
    table = "{lr: 0.5, beta_steps: 9, qr: {kappa: 2}, sticky: {target_every: 9}}"
    found = own(
        "env/own.yaml", f"{HEADER}defaults: [pong, _self_]\ntuned: {table}", "env=own recipe=paper replay.capacity=9"
    )
    assert (found["agent.lr"], found["agent.target_every"]) == (0.5, 9)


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
def test_a_derived_head_differs_from_ours_only_in_name_and_class(own, parent, target, env):
    overrides = f"env={env} recipe=paper replay.capacity=10"
    ours = flatten(checked(f"head={parent} {overrides}").settings.dump())
    found = own("head/own.yaml", f"_target_: {target}\nname: own", f"head=own {overrides}")
    assert found == ours | {"head.name": "own", "head._target_": target}


def test_a_derived_heads_own_values_beat_its_ancestors(own):
    own("head/own.yaml", f"_target_: {__name__}.MyImplicit\nname: own\ncosines: 3", "")
    found = own(
        "env/own.yaml", f"{HEADER}defaults: [acrobot, _self_]\ntuned: {{own: {{num_atoms: 4}}}}", "head=own env=own"
    )
    assert (found["head.cosines"], found["head.num_atoms"]) == (3, 4)


def test_a_saved_config_gives_its_settings_and_takes_overrides(own):
    saved = checked("head=qr env=pong replay=prioritized replay.capacity=100").settings.dump()
    assert own("config.yaml", yaml.safe_dump(saved), "seed=3") == flatten(saved) | {"seed": 3}
    with pytest.raises(BadInput, match="head: the config file has its own"):
        own("config.yaml", yaml.safe_dump(saved), "head=c51")


@pytest.mark.parametrize("name", ["1.10", "1e3", "007", "true", "übung", "two words"])
def test_a_name_is_the_text_that_was_typed(name):
    found, folder = compose([f"name={name}"])
    assert (found.config["name"], folder) == (name, Path.cwd() / "outputs" / name)


def test_a_pasted_minus_is_a_minus_and_another_odd_sign_is_named():
    assert request("support.v_min=−10").config["support"]["v_min"] == -10
    with pytest.raises(BadInput, match="MULTIPLICATION SIGN"):
        request("network.hidden=[2×64]")


def test_threads_compose_side_by_side_each_into_a_new_folder():
    with ThreadPoolExecutor(3) as pool:
        found = list(pool.map(lambda seed: compose([f"seed={seed}"]), range(3)))
    assert [one.config["seed"] for one, _ in found] == [0, 1, 2]
    assert len({folder for _, folder in found}) == 3
