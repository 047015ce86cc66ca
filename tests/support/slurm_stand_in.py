"""Plays sbatch, squeue and scancel, whichever it is called as. Its jobs stay in the queue and never run."""

import json
import os
import sys
from pathlib import Path

home, name = Path(sys.argv[0]).parent, Path(sys.argv[0]).name
state = json.loads((home / "state.json").read_text())
error = None
if name == "sbatch":
    goes_through, error = state["answers"].pop(0) if state["answers"] else (True, None)
    state["calls"].append({"script": Path(sys.argv[1]).read_text(), "variables": sorted(os.environ)})
    if goes_through:
        job = str(len(state["calls"]))
        state["queue"][job] = sys.argv[1]
        print(f"Submitted batch job {job}")
elif name == "scancel":
    state["queue"].pop(sys.argv[1], None)
elif "SQUEUE_STATES" not in os.environ:
    for job, script in state["queue"].items():
        print(job, "PENDING", script)
if name != "squeue":
    (home / "state.new").write_text(json.dumps(state))
    (home / "state.new").replace(home / "state.json")
sys.exit(error)
