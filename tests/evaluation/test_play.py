from running import train

import distq
from distq.evaluation import decisions
from distq.evaluation.play import play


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
