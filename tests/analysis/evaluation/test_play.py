import pytest
from support.rough import rough
from support.running import checked, column, train

import distq
from distq.analysis.evaluation import decisions
from distq.analysis.evaluation.play import play
from distq.errors import ConfigError


def test_a_stuck_game_asks_the_network_seldom_and_plays_the_same(tmp_path, monkeypatch):
    train(tmp_path, "env=breakout steps=5 eval.episodes=1 eval.epsilon=0.01")
    agent, passes, seen = distq.load(tmp_path), [], []
    agent.settings = agent.settings.model_copy(
        update={"eval": agent.settings.eval.model_copy(update={"max_steps": 200})}
    )
    agent.network.output.values.advantage.output.bias[50] = 9  # doing nothing looks best
    agent.network.register_forward_hook(lambda *_: passes.append(None))
    (quick,) = play(agent, 1, 3, lambda finished, steps: seen.append(steps))
    assert (quick.cut, seen[-1]) == (True, 199)
    remembering = len(passes)
    monkeypatch.setattr(decisions, "LARGE", 10**9)
    (plain,) = play(agent, 1, 3)
    assert (quick.actions, quick.score) == (plain.actions, plain.score)
    assert remembering < 100 < len(passes) - remembering == 200


def test_episodes_follow_each_other_on_one_copy(tmp_path):
    assert train(tmp_path, f"{rough('Seasons')} eval.episodes=8 steps=50")["eval_scores"] == [1, 2, 3, 6] * 2


def test_a_held_out_environment_gives_the_scores_and_the_logged_info(tmp_path):
    run_result = train(tmp_path, f"{rough('Market', prize=3)} +eval.env.kwargs.split=test log.info=[is_success,fee]")
    names = ["train/return", "eval/return", "train/is_success", "eval/is_success", "train/fee", "eval/fee"]
    assert [set(column(tmp_path, name).values()) for name in names] == [{0}, {3}, {0}, {1}, {2.5}, {2.5}]
    assert run_result["eval_return_mean"] == distq.load(tmp_path, "best").saved["score"] == 3


@pytest.mark.parametrize(
    ("overrides", "cause"),
    [
        ("+eval.env.time_limt=5", "eval.env.time_limt: unknown key"),
        ("+eval.env.kwargs.spilt=test", "spilt"),
        ("+eval.env.kwargs.size=2", "other observations or actions"),
        ("log.info=[return]", "log.info"),
    ],
)
def test_a_wrong_evaluation_is_an_error_before_training(overrides, cause):
    with pytest.raises(ConfigError, match=cause):
        checked(f"{rough('Market')} {overrides}")


def test_an_entry_that_the_info_lacks_is_named_with_those_that_it_has(tmp_path):
    assert "no succes. It has ['is_success', 'fee']" in train(tmp_path, f"{rough('Market')} log.info=[succes]")["error"]
