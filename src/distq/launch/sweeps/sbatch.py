"""The flags and variables that Slurm's commands get, and what their errors mean."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import submitit

from distq.launch.sweeps.packing import Pack
from distq.settings import Hardware

# Each flag that distq sets, and those that Slurm does not take together with it.
CONFLICTING_FLAGS = {
    "mem": ("mem_per_cpu", "mem_per_gpu"),
    "cpus_per_task": ("cpus_per_gpu",),
    "gpus_per_node": ("gpus", "gpus_per_task", "gpus_per_socket", "num_gpus"),
}
# The parameters that submitit acts on itself. All others only become lines of the script.
SUBMITIT_PARAMETERS = {
    *("setup", "teardown", "srun_args", "use_srun", "signal_delay_s", "stderr_to_stdout"),
    *("array_parallelism", "num_gpus", "nodes", "ntasks_per_node"),
}
CLUSTER_VARIABLES = ("SLURM_CONF", "SLURM_CONF_SERVER")
SHELL_DEFAULTS = ("account", "partition", "qos", "reservation", "constraint")
BUSY = re.compile(
    r"(Max|Grp)Submit|timed out|temporarily|try again|unable to contact|connection (refused|reset)|zero bytes"
    r"|unexpected message|standby",
    re.IGNORECASE,
)


def user_flags(hardware: Hardware) -> dict[str, Any]:
    flags = dict(hardware.slurm or {})
    flags |= flags.pop("additional_parameters", None) or {}
    return {key.replace("-", "_"): value for key, value in flags.items() if value is not None}


def asks_for_gpu(flags: dict[str, Any]) -> bool:
    by_gres = re.search(r"\b(gpu|shard|mps)\b", str(flags.get("gres", "")))
    return bool(by_gres or flags.keys() & {"gpus_per_node", *CONFLICTING_FLAGS["gpus_per_node"]})


def parameters(pack: Pack, hardware: Hardware) -> dict[str, Any]:
    """Return the parameters of submitit's executor: the user's flags, and distq's defaults for the rest."""
    given = user_flags(hardware)
    defaults = {"cpus_per_task": pack.threads, "mem": f"{pack.memory * 3 // 2_000_000}M", "job_name": "distq"}
    if hardware.accelerator == "gpu" and not asks_for_gpu(given):
        defaults["gpus_per_node"] = 1
    flags = {key: value for key, value in defaults.items() if not given.keys() & CONFLICTING_FLAGS.get(key, ())} | given
    native = {key: flags.pop(key) for key in SUBMITIT_PARAMETERS & flags.keys()}
    native |= {key: [native[key]] for key in ("setup", "teardown", "srun_args") if isinstance(native.get(key), str)}
    if isinstance(flags.get("time"), int):  # submitit counts in minutes, and would fail to requeue on 4:00:00
        native["time"] = flags["time"]
    return native | {"additional_parameters": {key: value for key, value in flags.items() if value is not False}}


@contextmanager
def clean_environment(hardware: Hardware) -> Iterator[None]:
    """Hide the variables of an allocation that we run in, and those that filter `squeue` or `scancel`."""
    flags = user_flags(hardware)
    names = [*CLUSTER_VARIABLES, *(f"SBATCH_{key.upper()}" for key in SHELL_DEFAULTS if key not in flags)]
    kept = {name: os.environ[name] for name in names if name in os.environ}
    with submitit.helpers.clean_env([name for name in os.environ if name.startswith(("SQUEUE_", "SCANCEL_"))]):
        os.environ.update(kept)
        yield


def is_temporary(error: str) -> bool:
    """Return whether `sbatch` may accept the job later. Its "submit limit" also covers limits on size or time."""
    names_a_limit = re.search(r"\b(QOS|Assoc)[A-Z]\w+", error)
    return bool(BUSY.search(error) or ("submit limit" in error and not names_a_limit))
