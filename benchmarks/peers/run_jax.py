"""The benchmark's CartPole work as one compiled JAX loop, from gymnax's environment, rlax's losses and optax's Adam.

It trains `seeds` runs one after another on one core, and compiles once. It logs, evaluates and saves nothing.
"""

import json
import os
import sys
import time
from itertools import pairwise
from types import SimpleNamespace

work = SimpleNamespace(**json.loads(sys.argv[1]))
head, seeds, core = sys.argv[2], int(sys.argv[3]), int(sys.argv[4])
os.sched_setaffinity(0, [sorted(os.sched_getaffinity(0))[core]])  # before XLA sizes its pool of threads
os.environ["JAX_PLATFORMS"] = "cpu"

import gymnax  # noqa: E402
import jax  # noqa: E402
import jax.numpy as jnp  # noqa: E402
import optax  # noqa: E402
import rlax  # noqa: E402

ACTIONS, GAMMA = 2, 0.99
env, rules = gymnax.make("CartPole-v1")
support, levels = jnp.linspace(*work.support, work.atoms), (jnp.arange(work.atoms) + 0.5) / work.atoms
adam = optax.adam(work.lr)


def network(layers, x):
    for weight, bias in layers[:-1]:
        x = jax.nn.relu(x @ weight + bias)
    weight, bias = layers[-1]
    return (x @ weight + bias).reshape(*x.shape[:-1], ACTIONS, work.atoms)


def sample_loss(z, action, reward, discount, next_z):
    if head == "c51":
        return rlax.categorical_q_learning(support, z, action, reward, discount, support, next_z)
    return rlax.quantile_q_learning(z.T, levels, action, reward, discount, next_z.T, next_z.T, huber_param=1.0)


def play(step, run):
    key, coin, dice, physics = jax.random.split(run["key"], 4)
    z = network(run["online"], run["observation"])
    q = jax.nn.softmax(z) @ support if head == "c51" else z.mean(-1)
    action = jnp.where(jax.random.uniform(coin) < work.epsilon, jax.random.randint(dice, (), 0, ACTIONS), q.argmax())
    observation, state, reward, done, _ = env.step(physics, run["state"], action, rules)
    row = jnp.concatenate([run["observation"], observation, jnp.array([action, reward, GAMMA * (1 - done)])])
    replay = run["replay"].at[step % work.capacity].set(row)
    return run | {"key": key, "observation": observation, "state": state, "replay": replay}


def play_and_learn(step, run):
    run = play(step, run)
    key, draw = jax.random.split(run["key"])
    rows = run["replay"][jax.random.randint(draw, (work.batch,), 0, jnp.minimum(step + 1, work.capacity))]
    action, reward, discount = rows[:, 8].astype(int), rows[:, 9], rows[:, 10]
    next_z = network(run["target"], rows[:, 4:8])

    def loss(layers):
        return jax.vmap(sample_loss)(network(layers, rows[:, :4]), action, reward, discount, next_z).mean()

    change, moments = adam.update(jax.grad(loss)(run["online"]), run["moments"])
    online = optax.apply_updates(run["online"], change)
    target = jax.lax.cond(step % work.target_every == 0, lambda: online, lambda: run["target"])
    return run | {"key": key, "online": online, "target": target, "moments": moments}


@jax.jit
def warm_up(seed):
    widths = [4, *work.hidden, ACTIONS * work.atoms]
    key, reset, *keys = jax.random.split(jax.random.key(seed), len(widths) + 1)
    layers = [
        (jax.random.uniform(own, shape, minval=-1) / shape[0] ** 0.5, jnp.zeros(shape[1]))
        for own, shape in zip(keys, pairwise(widths), strict=True)
    ]
    observation, state = env.reset(reset, rules)
    run = {"key": key, "online": layers, "target": layers, "moments": adam.init(layers)}
    run |= {"observation": observation, "state": state, "replay": jnp.zeros((work.capacity, 11))}
    return jax.lax.fori_loop(0, work.learning_starts, play, run)


def learn(run):
    return jax.lax.fori_loop(work.learning_starts, work.learning_starts + work.steps, play_and_learn, run)


compiled = jax.jit(learn).lower(warm_up(0)).compile()
for seed in range(seeds):
    start = jax.block_until_ready(warm_up(seed))
    began = time.time()
    end = jax.block_until_ready(compiled(start))
    assert end["moments"][0].count == work.steps
    print(began, time.time())
