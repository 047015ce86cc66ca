"""How cost grows at ten times the usual atoms, replay and jobs, and what a sweep costs beyond training."""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

from turns import take_turns
from work import CARTPOLE, ROOT, Distq

from distq.storage.folder import RunFolder


def compare(runs: dict[str, Distq]) -> None:
    take_turns(list(runs.values()))
    for name, run in runs.items():
        print(f"{name:42}{run.rate():8,.0f} steps/s{run.peak / 1e9:6.2f} GB", flush=True)


def atoms() -> None:
    works = {count: replace(CARTPOLE, atoms=count, steps=2000) for count in (51, 510)}
    compare({f"{head}, {count} atoms": Distq(work, head) for head in ("c51", "qr") for count, work in works.items()})


def replay() -> None:
    works = {size: replace(CARTPOLE, capacity=size, learning_starts=size, epsilon=1) for size in (20_000, 200_000)}
    compare({f"a full replay of {size:,}": Distq(work, "c51") for size, work in works.items()})


def jobs() -> None:
    """Time jobs that hardly train, so that what is left is the sweep's own cost."""
    for count in (16, 160):
        take_turns([sweep := Distq(replace(CARTPOLE, steps=4), "c51", count, ["logger=wandb"])])
        seconds = sweep.seconds()
        print(f"{count} jobs with wandb: {seconds:.0f} s, {seconds / count:.2f} s a job, {sweep.peak / 1e9:.2f} GB")


def start() -> None:
    """Measure how long 1,000 jobs in 50 settings take to be counted, and to begin training."""
    grid = "head=c51,qr head.num_atoms=5,11,21,51,101 agent.lr=1e-3,2e-3,3e-3,4e-3,5e-3 seed=range(20) logger=none"
    with tempfile.TemporaryDirectory() as folder:
        began = time.perf_counter()
        command = [sys.executable, ROOT / "train.py", "-m", "name=large", *grid.split()]
        with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, start_new_session=True) as sweep:
            sweep.stdout.readline()
            counted = time.perf_counter() - began
            while sweep.poll() is None and not any(Path(folder).glob("multirun/*/*/metrics.csv")):
                time.sleep(0.2)
            assert sweep.poll() is None
            print(f"1,000 jobs: counted after {counted:.1f} s, training after {time.perf_counter() - began:.1f} s")
            os.killpg(sweep.pid, signal.SIGKILL)


def report() -> None:
    """Time the report on 1,000 jobs that are copies of one real run under other configs."""
    with tempfile.TemporaryDirectory() as folder:
        run = partial(subprocess.run, cwd=folder, check=True, stdout=subprocess.DEVNULL)
        short = ["name=one", "logger=none", "steps=10000", "log.every=200", "eval.every=1000"]
        run([sys.executable, ROOT / "train.py", *short])
        real = RunFolder(Path(folder, "outputs/one"))
        config, result = real.config(), real.result()
        for index in range(1000):
            copy = RunFolder(Path(folder, "sweep", str(index)))
            shutil.copytree(real.path, copy.path, ignore=shutil.ignore_patterns("checkpoints", "pictures"))
            config["seed"], config["head"]["num_atoms"] = index % 5, 2 + index // 5 % 8
            config["support"]["v_max"], config["agent"]["n_step"] = 10 + index // 40 % 5, 1 + index // 200
            copy.write_config(config)
            copy.write_result(result | {"eval_return_mean": index**2 % 499})
        began = time.perf_counter()
        run([Path(sys.executable).with_name("distq-compare"), "sweep"])
        print(f"the report on 1,000 jobs in 200 settings: {time.perf_counter() - began:.0f} s")


if __name__ == "__main__":
    for part in (atoms, replay, jobs, start, report):
        if part.__name__ in sys.argv or len(sys.argv) == 1:
            part()
