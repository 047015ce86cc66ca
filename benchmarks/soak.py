"""200 short jobs, with workers killed at random and the sweep killed twice, against an undisturbed sweep."""

import json
import random
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil
from turns import memory
from work import ROOT

JOBS = 200
SWEEP = (
    "-m head=c51,qr head.num_atoms=5,11 seed=range(50) steps=800 agent.learning_starts=200 network.hidden=[32] "
    "checkpoint.every=200 log.every=200 eval.every=0 eval.episodes=1 eval.max_steps=50 hardware.retries=10 logger=none"
)


def launch(folder: Path) -> psutil.Popen:
    command = [sys.executable, str(ROOT / "train.py"), *SWEEP.split(), f"hydra.sweep.dir={folder}"]
    return psutil.Popen(command, stdout=subprocess.DEVNULL)


def weights(folder: Path) -> dict[str, str]:
    results = {path.parent.name: json.loads(path.read_text()) for path in folder.glob("*/result.json")}
    return {name: result["weights_sha256"] for name, result in results.items() if result["status"] == "finished"}


def disturbed(folder: Path) -> tuple[int, dict[int, int]]:
    """Returns how many workers were killed, and the peak memory in each quarter of the jobs."""
    chance, killed, peaks = random.Random(0), 0, dict.fromkeys(range(4), 0)
    for last in (JOBS // 3, 2 * JOBS // 3, JOBS + 1):
        sweep = launch(folder)
        while sweep.poll() is None and (done := len(weights(folder))) < last:
            time.sleep(0.5)
            quarter = min(3, 4 * done // JOBS)
            peaks[quarter] = max(peaks[quarter], memory(sweep.pid))
            with suppress(psutil.Error):
                workers = [worker for server in sweep.children() for worker in server.children()]
                if workers and chance.random() < 0.2:
                    chance.choice(workers).kill()
                    killed += 1
        if sweep.poll() is None:
            sweep.kill()
        sweep.wait()
    return killed, peaks


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        calm, rough = Path(scratch, "calm"), Path(scratch, "rough")
        launch(calm).wait()
        killed, peaks = disturbed(rough)
        equal = len(weights(calm).items() & weights(rough).items())
    print(f"{equal} of {JOBS} jobs have the undisturbed weights, after {killed} workers and 2 sweeps were killed.")
    print("Peak memory in each quarter:", *(f"{peak / 1e9:.2f} GB" for peak in peaks.values()))
    sys.exit(equal != JOBS or not killed or peaks[3] > 1.2 * peaks[0])
