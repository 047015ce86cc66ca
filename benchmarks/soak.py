"""200 short jobs, with processes killed at random and the sweep killed twice, against an undisturbed sweep.

Half of the jobs have a user's environment, whose workers and launchers are killed too.
"""

import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psutil
from turns import memory
from work import ROOT

JOBS = 200
SWEEP = (
    "-m head=c51,qr head.num_atoms=11 env=gym env.id=CartPole-v1,simulators:Cart-v0 env.num_envs=2 seed=range(50) "
    "steps=800 agent.learning_starts=200 network.hidden=[32] checkpoint.every=200 log.every=200 eval.every=0 "
    "eval.episodes=1 eval.max_steps=50 hardware.retries=10 logger=none"
)


def launch(folder: Path) -> psutil.Popen:
    command = [sys.executable, str(ROOT / "train.py"), *SWEEP.split(), f"hydra.sweep.dir={folder}"]
    path = os.pathsep.join([str(ROOT / "src"), str(ROOT / "benchmarks")])
    return psutil.Popen(command, stdout=subprocess.DEVNULL, env=os.environ | {"PYTHONPATH": path})


def weights(folder: Path) -> dict[str, str]:
    """Return the hash of the weights of each job that has finished and says that it is exact."""
    results = {path.parent.name: json.loads(path.read_text()) for path in folder.glob("*/result.json")}
    finished = {name: result for name, result in results.items() if result["status"] == "finished"}
    return {name: result["weights_sha256"] for name, result in finished.items() if result["exact_resume"]}


def disturbed(folder: Path) -> tuple[Counter[str], dict[int, int], list[psutil.Process]]:
    """Return what was killed, the peak memory in each quarter of the jobs, and the processes that are left over."""
    chance, peaks = random.Random(0), dict.fromkeys(range(4), 0)
    killed: Counter[str] = Counter()
    seen: set[psutil.Process] = set()
    for last in (JOBS // 3, 2 * JOBS // 3, JOBS + 1):
        sweep = launch(folder)
        while sweep.poll() is None and (done := len(weights(folder))) < last:
            time.sleep(0.5)
            quarter = min(3, 4 * done // JOBS)
            peaks[quarter] = max(peaks[quarter], memory(sweep.pid))
            with suppress(psutil.Error):
                seen |= set(sweep.children(recursive=True))
                servers = [child for child in sweep.children() if "forkserver" in " ".join(child.cmdline())]
                packs = [pack for server in servers for pack in server.children()]
                simulators = [process for pack in packs for process in pack.children(recursive=True)]
                kind, victims = chance.choice([("packs", packs), ("environments' processes", simulators)])
                if victims and chance.random() < 0.3:
                    chance.choice(victims).kill()
                    killed[kind] += 1
        if sweep.poll() is None:
            sweep.kill()
            killed["sweeps"] += 1
        sweep.wait()
    _, left = psutil.wait_procs(seen, timeout=10)
    return killed, peaks, [process for process in left if process.status() != psutil.STATUS_ZOMBIE]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        calm, rough = Path(scratch, "calm"), Path(scratch, "rough")
        launch(calm).wait()
        killed, peaks, left = disturbed(rough)
        matching = dict(weights(calm).items() & weights(rough).items())
        for name in sorted(weights(calm).keys() - matching.keys()):
            path = rough / name / "result.json"
            result = json.loads(path.read_text()) if path.exists() else {}
            print(name, {key: result.get(key) for key in ("status", "error", "exact_resume")})
    equal = len(matching)
    print(f"{equal} of {JOBS} jobs have the undisturbed weights, and {len(left)} processes are left over.")
    print("Killed:", ", ".join(f"{count} {kind}" for kind, count in killed.items()))
    print("Peak memory in each quarter:", *(f"{peak / 1e9:.2f} GB" for peak in peaks.values()))
    has_grown = max(peaks[2], peaks[3]) > 1.2 * max(peaks[0], peaks[1])  # each half has both environments
    sys.exit(equal != JOBS or len(killed) < 3 or bool(left) or has_grown)
