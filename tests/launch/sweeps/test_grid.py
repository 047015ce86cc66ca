import pytest
from support.running import command, request

from distq.algorithms.q_learning import QLearning
from distq.errors import ConfigError
from distq.exploration.epsilon_greedy import EpsilonGreedy
from distq.heads.quantile import Quantile
from distq.launch.config.compose import composing
from distq.launch.config.preflight import Preflight
from distq.launch.sweeps.plan import make_plan
from distq.storage.identity import flatten


class Weighted(Quantile):
    weight: float = 1.0


class Shifted(QLearning):
    def __init__(self, *args, shift=4, **kwargs):
        super().__init__(*args, **kwargs)


class Warm(EpsilonGreedy):
    warmth: float = 1.0


def requests(cells, config_dir=None, first=0, others=()):
    with composing(config_dir) as composer:
        return composer.requests([cell.split() for cell in cells], first, [cell.split() for cell in others])


def test_a_grid_past_the_limit_raises_before_it_is_expanded(tmp_path):
    ended = command(tmp_path, "train", "-m", "experiment=atoms", "seed=range(1000000000000)")
    assert ended.code == 2
    assert "more than the limit of 10,000 cells" in ended.text
    assert not list(tmp_path.glob("multirun/*"))


def test_cells_that_share_a_composition_get_what_their_own_would_give():
    cells = [
        f"head={head} env=atari env.game=pong support=symmetric {values}"
        for head in ("c51", "qr")
        for values in [
            "env.protocol=sticky support.v_max=5 network.hidden=[8,8] +optimizer.weight_decay=0.1 +extra.key=1",
            "env.protocol=classic support.v_max=7 recipe=paper network.hidden=[4]",
            "support.v_max=3",
        ]
    ]
    assert [cell_request.config for cell_request in requests(cells)] == [request(cell).config for cell in cells]


@pytest.mark.parametrize(
    ("baseline", "method", "key", "values"),
    [
        ("policy=greedy", "policy=cvar", "policy.alpha", (0.1, 0.5)),
        ("policy=greedy", "policy=cvar", "+policy.alpha", (0.1, 0.5)),
        ("head=qr", f"head=qr head._target_={__name__}.Weighted", "head.weight", (2, 3)),
        ("head=dqn", "head=qr", "head.num_atoms", (2, 3)),
        ("head=qr", "head=c51 projection=hl_gauss", "projection.sigma", (1, 2)),
        ("", f"exploration._target_={__name__}.Warm", "++exploration.warmth", (2, 3)),
        ("algorithm=auto", f"algorithm._target_={__name__}.Shifted", "+algorithm.shift", (2, 3)),
        ("optimizer=adam", "optimizer=sgd", "+optimizer.momentum", (0.5, 0.9)),
        ("network.encoder=auto", "network.encoder=support.own_parts.Stateful", "+network.encoder_kwargs.width", (2, 3)),
        ("env=cartpole", "env=minatar", "env.game", ("asterix", "freeway")),
    ],
)
def test_an_option_ignores_a_key_that_another_of_the_sweep_takes(tmp_path, baseline, method, key, values):
    cells = [f"{option} {key}={value}" for option in (baseline, method) for value in values]
    first, *others = (job.config for job in make_plan(requests(cells), tmp_path, Preflight()).jobs.values())
    assert first == Preflight().check(request(baseline).config).settings.dump()
    assert tuple(flatten(config)[key.lstrip("+")] for config in others) == values


@pytest.mark.parametrize("typo", ["policy.alfa", "+policy.alfa", "+support.vmax", "replay.alpha"])
def test_a_key_that_no_option_of_the_sweep_has_is_a_typo(tmp_path, typo):
    with pytest.raises(ConfigError) as raised:
        make_plan(requests([f"head=qr policy={name} {typo}=0.1" for name in ("greedy", "cvar")]), tmp_path, Preflight())
    assert raised.value.key == typo.lstrip("+")


def test_a_key_is_ignored_in_a_sweepers_batch_that_lacks_the_option_that_takes_it():
    (cell_request,) = requests(["policy=greedy policy.alpha=0.1"], others=["policy=cvar"])
    assert cell_request.config == request().config


def test_cells_get_their_own_option_of_a_users_group_and_their_own_number(tmp_path):
    (tmp_path / "size").mkdir()
    for name, width in [("small", 4), ("large", 8)]:
        (tmp_path / f"size/{name}.yaml").write_text(
            f"# @package _global_\nnetwork:\n  hidden: [{width}, '${{hydra:job.num}}']\n"
        )
    cell_requests = requests(
        [f"+size={size} seed={seed}" for size in ("small", "large") for seed in range(2)], tmp_path, 1
    )
    assert [cell_request.config["network"]["hidden"] for cell_request in cell_requests] == [
        [4, 1],
        [4, 2],
        [8, 3],
        [8, 4],
    ]
