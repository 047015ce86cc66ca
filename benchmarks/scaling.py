"""How cost grows at ten times the usual atoms, replay and jobs, and what a sweep costs beyond training."""

import shutil
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from work import CARTPOLE, ROOT, Timing, run_together, time_distq

from distq.storage.folder import RunFolder


def show(name: str, timing: Timing) -> None:
    print(f"{name:42}{timing.rate:8,.0f} steps/s{timing.peak / 1e9:6.2f} GB", flush=True)


def atoms() -> None:
    for head in ("c51", "qr"):
        for count in (51, 510):
            show(f"{head}, {count} atoms", time_distq(replace(CARTPOLE, atoms=count, steps=1000), head))


def replay() -> None:
    for size in (20_000, 200_000):
        show(
            f"a full replay of {size:,}",
            time_distq(replace(CARTPOLE, capacity=size, learning_starts=size, epsilon=1), "c51"),
        )


def jobs() -> None:
    """Jobs that hardly train, so that what is left is the sweep's own cost."""
    work = replace(CARTPOLE, steps=4)
    for count in (16, 160):
        timing = time_distq(work, "c51", count, ["logger=wandb"])
        seconds = count * work.steps / timing.rate
        print(
            f"{count} jobs with wandb: {seconds:.0f} s, {seconds / count:.2f} s a job, {timing.peak / 1e9:.2f} GB",
            flush=True,
        )


def report() -> None:
    """On 1,000 jobs that are copies of one real run under other configs."""
    with tempfile.TemporaryDirectory() as folder:
        run_together(
            [
                [
                    sys.executable,
                    str(ROOT / "train.py"),
                    "name=one",
                    "logger=none",
                    "steps=10000",
                    "log.every=200",
                    "eval.every=1000",
                ]
            ],
            folder,
        )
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
        run_together([[str(Path(sys.executable).with_name("distq-compare")), "sweep"]], folder)
        print(f"the report on 1,000 jobs in 200 settings: {time.perf_counter() - began:.0f} s")


if __name__ == "__main__":
    for part in (atoms, replay, jobs, report):
        if part.__name__ in sys.argv or len(sys.argv) == 1:
            part()
