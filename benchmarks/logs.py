"""Learning from a log: the studies in docs/logs.md.

Run `python benchmarks/logs.py STUDY FOLDER`. The studies are `finite`, `inventory`, `control`, `peer`, `speed` and
`rows`, and further arguments are overrides. `peer` and `speed` read the logs of `control`. `peer` needs d3rlpy in an
environment of its own: see `peers/run_d3rlpy.py`.
"""

import json
import os
import resource
import subprocess
import sys
import time
from pathlib import Path

import gymnasium as gym
import numpy as np
import pandas as pd
import psutil
from turns import Entrant, take_turns
from work import steady_rate

import distq
from distq.analysis.evaluation import intervals
from distq.analysis.exact.mdp import MDP
from distq.analysis.exact.solver import chooser, truth
from distq.data.table import Table
from distq.envs.risk_tasks import Inventory
from distq.launch.config.compose import composing
from distq.maths.distances import wasserstein
from distq.settings import Settings

HERE = Path(__file__).absolute().parent
D3RLPY = os.environ.get("D3RLPY_PYTHON", HERE / ".venv-d3rlpy/bin/python")
SEEDS = (0, 1, 2)
# The steps after which each logging agent is about half-trained, and the episodes of its log.
HALF_TRAINED = {"cartpole": (3000, 200), "lunarlander": (30_000, 200)}
LOGGING_EPSILON = 0.2
CONTROL_UPDATES = 10_000  # for distq and for d3rlpy
# The action in each state, of the policies that are evaluated on the finite tasks.
POLICIES = {"risky": [1] * 4, "stakes": [2] * 5, "frozenlake": [0, 3, 0, 3, 0, 0, 0, 0, 3, 1, 0, 0, 0, 2, 1, 0]}


def base_stock(observation, steps_left):
    """Top up what is in stock and on its way to 9 and 5 units, and order nothing in the last three days."""
    if steps_left <= 3:
        return np.zeros(2)
    return np.minimum(np.maximum((9, 5) - observation["stock"] - observation["ordered"], 0), 5)


def play(env, act, episodes, epsilon):
    """Return a table of episodes of `act(observation, step)`, with a share `epsilon` of random actions."""
    rng, rows = np.random.default_rng(0), []
    env.action_space.seed(0)
    for episode in range(episodes):
        (observation, _), step, terminated, truncated = env.reset(seed=episode), 0, False, False
        while not (terminated or truncated):
            action = env.action_space.sample() if rng.random() < epsilon else np.array(act(observation, step), int)[()]
            following, reward, terminated, truncated, _ = env.step(action)
            outcome = {"reward": reward, "terminated": terminated}
            rows.append({"episode": episode, **columns(observation, "x"), **columns(action, "action"), **outcome})
            observation, step = following, step + 1
        if not terminated:
            rows.append({"episode": episode, **columns(observation, "x"), "terminated": False})
    return pd.DataFrame(rows)


def columns(value, name):
    if isinstance(value, dict):
        return {column: entry for key in value for column, entry in columns(value[key], key).items()}
    return {f"{name}_{index}": entry for index, entry in enumerate(value)} if np.ndim(value) else {name: value}


def sweep(folder, *overrides):
    """Train in one process, and return each run's folder."""
    fixed = ["logger=none", "hardware.jobs=1", "hardware.threads=1", "eval.every=0", f"hydra.sweep.dir={folder}"]
    command = [sys.executable, HERE.parent / "train.py", "-m", *fixed, *overrides, *sys.argv[3:]]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return sorted(path.parent for path in folder.glob("*/result.json"))


def result(run):
    return json.loads((run / "result.json").read_text())


def train(run, *overrides):
    return distq.train("logger=none", "eval.every=0", f"hydra.run.dir={run}", *overrides, *sys.argv[3:])


def finite(folder):
    """Compare the learned Z of the first state and action with the exact one, from logs of random play."""
    for name, actions in POLICIES.items():
        log, policy = folder / f"{name}.csv", folder / f"{name}-policy.csv"
        if not log.exists():
            env = settings_of(f"env={name}").env.make_wrapped()
            play(env, lambda *_: 0, 5000, epsilon=1).to_csv(log, index=False)
        np.savetxt(policy, np.eye(max(actions) + 1)[actions], delimiter=",")
        keys = [f"env={name}", "policy=table", f"policy.path={policy}", "data=table", f"data.path={log}"]
        for head in ("c51", "qr"):
            agent = train(folder / f"{name}-{head}", *keys, f"head={head}", "eval.episodes=10")
            mdp = MDP.of(agent.settings.env, agent.spaces, agent.settings.agent.gamma)
            exact = truth(mdp, chooser(agent.policy, agent.spaces, agent.saved["policy"])).z.full()
            atoms, probs = (part[0, actions[0]] for part in exact)
            learned = (part.double() for part in agent.distribution(0, actions[0]))
            error = float(wasserstein(*learned, atoms, probs)) / np.ptp(atoms[probs > 1e-6].numpy())
            print(f"{name} {head}: W1 is {error:.2%} of the range")


def settings_of(*overrides):
    with composing(None) as composer:
        return Settings.parse(composer.request(overrides).config)


def inventory(folder):
    env, log = gym.wrappers.TimeLimit(Inventory(), 30), folder / "inventory.csv"

    def rule(observation, step):
        return base_stock(observation, 30 - step)

    if not log.exists():
        play(env, rule, 5000, epsilon=0.3).to_csv(log, index=False)
        play(env, rule, 5000, epsilon=0).groupby("episode")["reward"].sum().to_csv(folder / "profits.csv")
    profits = pd.read_csv(folder / "profits.csv")["reward"].to_numpy()
    mean, tail = intervals.mean(profits), intervals.cvar(profits, 0.1)
    print(f"By simulation: mean {intervals.with_interval(mean)}, worst tenth {intervals.with_interval(tail)}")
    keys = ["env=inventory", "data=table", f"data.path={log}", "policy=function", "policy.function=__main__.base_stock"]
    for head in ("c51", "qr"):
        run = folder / f"inventory-{head}"
        agent, start = train(run, *keys, f"head={head}", "eval.episodes=10"), env.reset()[0]
        z = agent.distribution(start, base_stock(start, 30), steps_left=30)
        errors = f"mean {z.mean() / mean.value - 1:+.1%}, worst tenth {z.cvar(0.1) / tail.value - 1:+.1%}"
        print(f"{agent.head.name}: {errors}; uncovered {result(run)['evaluation']['data/uncovered']:.1%}")
    for run in sweep(folder / "inventory-control", *keys[:3], "head=c51,qr", "eval.episodes=200"):
        print(f"control, {run.name}: {result(run)['eval_return_mean']:,.0f}")


def control(folder):
    for name, (steps, episodes) in HALF_TRAINED.items():
        log, env_id = folder / f"{name}.csv", settings_of(f"env={name}").env.id
        if not log.exists():
            agent = distq.train(
                f"env={name}", f"steps={steps}", "logger=none", f"hydra.run.dir={folder}/{name}-logging"
            )
            table = play(gym.make(env_id), lambda x, _, act=agent.act: act(x), episodes, LOGGING_EPSILON)
            table.to_csv(log, index=False)
        table = pd.read_csv(log)
        print(f"{name}: {len(table):,} rows, with a mean score of {table['reward'].sum() / episodes:.0f}")
        keys = [
            f"env={name}",
            "data=table",
            f"data.path={log}",
            "eval.episodes=20",
            f"steps={CONTROL_UPDATES}",
            f"agent.lr_scale.steps={CONTROL_UPDATES}",
            f"seed={','.join(map(str, SEEDS))}",
        ]
        runs = sweep(folder / name, *keys)
        print("  distq:", *(f"{result(run)['eval_return_mean']:.0f}" for run in runs))


def d3rlpy_command(folder, name, seed, updates, destination):
    log, env_id = folder / f"{name}.csv", settings_of(f"env={name}").env.id
    return [str(word) for word in (D3RLPY, HERE / "peers/run_d3rlpy.py", log, env_id, seed, updates, destination)]


def peer(folder):
    """Run d3rlpy on the logs that `control` wrote."""
    for seed in SEEDS:
        for name in HALF_TRAINED:
            if not (saved := folder / f"{name}-d3rlpy-{seed}.json").exists():
                subprocess.run(d3rlpy_command(folder, name, seed, CONTROL_UPDATES, saved), check=True)
            print(f"{name} seed={seed}:", json.loads(saved.read_text())["score"])


def speed(folder):
    """Race d3rlpy in turns, with its network, batch and loss, and with distq's defaults."""
    log = ["env=lunarlander", "data=table", f"data.path={folder}/lunarlander.csv", "steps=4000"]
    brief = ["eval.every=0", "eval.episodes=1", "eval.max_steps=1", "logger=none", "hardware.threads=1"]
    choices = {"CQL": ["head=dqn", "algorithm=cql", "data.support=0", "network.dueling=false"], "the defaults": []}
    for _ in SEEDS:
        train_command = [sys.executable, str(HERE.parent / "train.py"), *log, *brief]
        ours = {name: Entrant([[*train_command, *keys]], turn=0.5) for name, keys in choices.items()}
        rival = Entrant([d3rlpy_command(folder, "lunarlander", 0, 1500, "timed.json")], turn=0.5)
        take_turns([*ours.values(), rival])
        timed = json.loads((rival.folder / "timed.json").read_text())
        peers_rate = timed["updates"] / rival.seconds(timed["start"], timed["end"])
        for name, entrant in ours.items():
            rate = steady_rate(entrant, next(entrant.folder.glob("outputs/*")), 4000)
            print(f"{name}: {rate:.0f} updates a second against {peers_rate:.0f}, {rate / peers_rate:.2f} times")


def rows(folder):
    """Measure the processor time and the memory that reading takes, for ever more rows."""
    rng = np.random.default_rng(0)
    for count in (100_000, 1_000_000, 10_000_000):
        path, numbers = folder / f"rows-{count}.csv", np.arange(100_000)
        block = pd.DataFrame(rng.normal(size=(len(numbers), 5)).round(4), columns=["a", "b", "c", "d", "reward"])
        block = block.assign(action=rng.integers(4, size=len(numbers)), terminated=(numbers % 100 == 99) * 1)
        lines = block.assign(episode=numbers // 100).to_csv(index=False, header=False, lineterminator="-#\n")
        with path.open("w") as file:
            file.write(",".join([*block, "episode"]) + "\n")
            file.writelines(lines.replace("#", str(index)) for index in range(count // len(numbers)))
        table, before, start = Table(path=str(path)), psutil.Process().memory_info().rss, time.process_time()
        table.read(None)
        seconds, peak = time.process_time() - start, peak_memory() - before
        print(f"{count:,} rows: {seconds:.1f} s, {peak / 1e9:.2f} GB of an estimated {table.memory() / 1e9:.2f}")
        path.unlink()


def peak_memory():
    return 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


if __name__ == "__main__":
    destination = Path(sys.argv[2]).absolute()
    destination.mkdir(parents=True, exist_ok=True)
    {study.__name__: study for study in (finite, inventory, control, peer, speed, rows)}[sys.argv[1]](destination)
