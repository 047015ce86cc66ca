import gymnasium as gym
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support.running import checked
from support.toys import Counter

from distq.envs.observations import decode
from distq.envs.spaces import Spaces
from distq.replay.buffer import ReplayBuffer, Transition
from distq.replay.frames import CompressedFrames, DeviceFrames, HostFrames
from distq.replay.prioritized import Prioritized
from distq.replay.sum_tree import SumTree
from distq.replay.uniform import Sampler


class Play:
    """Feeds a buffer with frames that are numbers, and notes what the actor saw."""

    def __init__(self, capacity=8, n_step=1, gamma=0.5, stack=1, envs=1, frames=HostFrames, length=0):
        spaces = Spaces.of(Counter(), stack)
        self.buffer = ReplayBuffer(spaces, envs, capacity, n_step, gamma, torch.device("cpu"), frames, length)
        self.numbers, self.stack, self.log = iter(range(10**6)), stack, []
        self.stacks = [[next(self.numbers)] * stack for _ in range(envs)]
        for env, frames in enumerate(self.stacks):
            self.buffer.begin(env, self.frame(frames[0]))

    def frame(self, number):
        return np.float32([number]).view(np.uint8)

    def step(self, *moves):
        """A (reward, ending) for each environment."""
        assert numbers(decode(self.buffer.spaces, self.buffer.current_frames())) == self.stacks
        transitions = []
        for env, (reward, ending) in enumerate(moves):
            following = [*self.stacks[env][1:], next(self.numbers)]
            self.log.append((self.stacks[env], reward, ending, following))
            done, terminal = ending in ("terminated", "truncated"), ending in ("terminated", "life")
            self.stacks[env] = [next(self.numbers)] * self.stack if done else following
            first_frame = self.frame(self.stacks[env][0]) if done else None
            transitions.append(Transition(0, reward, self.frame(following[-1]), terminal, first_frame))
        self.buffer.add(transitions)

    def batch(self, *wanted):
        return self.buffer.read(np.array(wanted), 1.0).batch(self.buffer.spaces)


def numbers(observations):
    return observations.flatten(1).tolist()


@pytest.mark.parametrize(("ending", "expected"), [("truncated", 10), ("terminated", 1)])
def test_a_time_limit_is_not_a_terminal(ending, expected):
    play = Play(gamma=0.9)
    play.step((1, ending))
    batch, values = play.batch(0), {1: 10, 2: 2}  # of the last observation, and of the one after the reset
    assert (batch.reward + batch.discount * values[numbers(batch.next_observation)[0][0]]).item() == pytest.approx(
        expected
    )


@pytest.mark.parametrize(("ending", "expected"), [("", 5), ("terminated", 2), ("truncated", 6), ("life", 2)])
def test_n_steps_stop_at_an_end(ending, expected):
    play = Play(n_step=3)
    for move in [(1, ""), (2, ending), (4, "")]:
        play.step(move)
    assert (play.batch(0).reward + play.batch(0).discount * 16).item() == expected


@given(st.integers(0, 10**6), st.integers(1, 4), st.sampled_from([1, 4]), st.integers(1, 3), st.integers(0, 12))
def test_every_transition_is_what_the_actor_saw_across_ends_and_the_seam(seed, n_step, stack, envs, room):
    random, frames = np.random.default_rng(seed), [HostFrames, CompressedFrames, DeviceFrames][seed % 3]
    play = Play(n_step * envs + room, n_step, 0.5, stack, envs, frames)
    for _ in range(40):
        play.step(
            *[(random.integers(9), random.choice(["", "", "", "terminated", "truncated", "life"])) for _ in range(envs)]
        )
        assert play.buffer.complete <= 0 or play.buffer.oldest < play.buffer.complete
        for number in range(play.buffer.oldest, play.buffer.complete):
            reward, discount = 0, 1
            for _, paid, ending, following in play.log[number::envs][:n_step]:  # noqa: B007
                reward, discount = reward + discount * paid, discount * 0.5 * (ending not in ("terminated", "life"))
                if ending:
                    break
            batch = play.batch(number)
            assert (numbers(batch.observation), batch.reward.item(), batch.discount.item()) == (
                [play.log[number][0]],
                reward,
                discount,
            )
            assert not discount or numbers(batch.next_observation) == [following]


@given(st.integers(0, 10**6), st.integers(1, 5), st.sampled_from([1, 4]), st.integers(1, 3), st.integers(0, 12))
def test_a_sequence_has_the_single_steps_up_to_its_episodes_end(seed, length, stack, envs, room):
    random = np.random.default_rng(seed)
    play = Play(max(2, length) * envs + room, 2, 0.5, stack, envs, length=length)
    for _ in range(20):
        endings = random.choice(["", "", "", "terminated", "truncated", "life"], envs)
        play.step(*[(1 + random.integers(9), ending) for ending in endings])
        for number in range(play.buffer.oldest, play.buffer.complete):
            observations, rewards, discounts = [play.log[number][0]], [], []
            for _, paid, ending, following in play.log[number::envs][:length]:
                observations.append(following)
                rewards.append(paid)
                discounts.append(0.5 * (ending not in ("terminated", "life")))
                if ending in ("terminated", "truncated"):
                    break
            sequence, missing = play.batch(number).sequence, length - len(rewards)
            assert numbers(sequence.observation[0]) == observations + observations[-1:] * missing
            assert sequence.reward[0].tolist() == rewards + [0] * missing
            assert sequence.discount[0].tolist() == discounts + [0] * missing
            assert sequence.valid[0].tolist() == [True] * len(rewards) + [False] * missing


def test_uniform_sampling_reaches_every_complete_transition_equally():
    play = Play(capacity=6, n_step=2)
    for _ in range(10):
        play.step((0, ""))
    drawn, counts = np.unique(
        numbers(Sampler(play.buffer, 0).sample(5000).batch(play.buffer.spaces).observation), return_counts=True
    )
    assert drawn.tolist() == [4, 5, 6, 7, 8]
    assert counts == pytest.approx(1000, rel=0.1)


def test_a_million_breakout_steps_are_planned_at_about_a_gigabyte():
    assert 0.5e9 < checked("env=breakout eval.max_steps=1").memory < 1.1e9


def test_frames_keep_their_own_dtype():
    env = Counter()
    env.observation_space = gym.spaces.Box(0, 1, (10, 10, 4), bool)
    assert Spaces.of(env).frame_bytes == 400


def test_the_sum_tree_does_not_drift_and_never_draws_an_empty_slot():
    tree = SumTree(100)
    for slot, weight in [(0, 1), (1, 3), (0, 1e8 + 0.1), (0, 1)]:
        tree.set(np.array([slot]), np.array([weight]))
    assert tree.total() == 4
    assert tree.find(np.array([0, 0.249, 0.25, 1.0])).tolist() == [0, 0, 1, 1]


def prioritized(play, priorities, beta_steps=10**9, **settings):
    sampler = Prioritized(capacity=play.buffer.capacity, beta_steps=beta_steps, **settings).sampler(play.buffer, 0)
    sampler.sample(len(priorities))  # equal priorities and stratified draws give each transition once
    sampler.prioritize(torch.tensor(priorities))
    return sampler


def test_priorities_set_the_chances_and_the_weights_undo_them():
    play = Play()
    play.step((0, "")), play.step((0, ""))
    batch = prioritized(play, [1.0, 9], alpha=0.5, beta=1).sample(4).batch(play.buffer.spaces)
    assert numbers(batch.observation) == [[0], [1], [1], [1]]
    assert batch.weight.tolist() == pytest.approx([1, 1 / 3, 1 / 3, 1 / 3])


def test_the_correction_rises_to_1_and_a_new_transition_gets_the_highest_priority():
    play = Play()
    play.step((0, "")), play.step((0, ""))
    sampler = prioritized(play, [1.0, 4], alpha=1, beta=0, beta_steps=4)
    assert sampler.sample(5).batch(play.buffer.spaces).weight.tolist() == pytest.approx([1] + [4**-0.5] * 4)
    play.step((0, "")), play.step((0, ""))
    batch = sampler.sample(13).batch(play.buffer.spaces)
    assert numbers(batch.observation) == [[0]] + [[1]] * 4 + [[2]] * 4 + [[3]] * 4
    assert batch.weight.tolist() == pytest.approx([1] + [1 / 4] * 12)


def test_a_huge_priority_on_the_newest_still_gives_complete_transitions_at_once():
    play = Play(n_step=3)
    for _ in range(6):
        play.step((0, ""))
    sampler = prioritized(play, [1.0, 1, 1, 1e6], alpha=1)
    for _ in range(7):
        play.step((0, ""))
        batch = sampler.sample(32).batch(play.buffer.spaces)
        assert (np.subtract(numbers(batch.next_observation), numbers(batch.observation)) == 3).all()
