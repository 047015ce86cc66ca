"""distq beside other programs, and on a stand-in for Windows. Each needs a Python that has just started."""

import os
import signal
import subprocess
import sys

from support.running import ROOT, TINY, merged, result, until

WINDOWS = """
import multiprocessing, signal, sys

absent = {name: vars(signal).pop(name) for name in ("SIGHUP", "SIGKILL", "SIGUSR1", "SIGUSR2", "SIGQUIT")}

def for_libraries(name):
    # They go by sys.platform, which no stand-in can change.
    if name not in absent or sys._getframe(1).f_globals["__name__"].startswith("distq"):
        raise AttributeError(name)
    return absent[name]

signal.__getattr__ = for_libraries
multiprocessing.context._default_context._default_context = multiprocessing.get_context("spawn")
for name in ("fork", "forkserver"):
    del multiprocessing.context._concrete_contexts[name]
"""

CALLER = """
import gc, os, sys
import hydra
from omegaconf import OmegaConf

def state():
    return os.environ.get("GOMP_SPINCOUNT"), gc.isenabled(), gc.get_freeze_count(), sys.stdout

gc.disable()
before = state()
with hydra.initialize(version_base=None):
    hydra.compose()
assert "hydra_plugins.distq_launcher" in sys.modules and "distq" not in sys.modules and state() == before

import distq

OmegaConf.register_new_resolver("folder", lambda: "the caller's")
with hydra.initialize(version_base="1.2", job_name="caller"):
    distq.train(*sys.argv[1:])
    config = hydra.compose(overrides=["+place=${folder:}"], return_hydra_config=True)
assert (config.place, config.hydra.job.name, hydra.version.base_at_least("1.3")) == ("the caller's", "caller", False)
assert not OmegaConf.has_resolver("tuned") and state() == before
"""


def test_another_hydra_program_and_the_caller_of_train_are_untouched(tmp_path):
    variables = {name: value for name, value in os.environ.items() if name != "GOMP_SPINCOUNT"}
    subprocess.run([sys.executable, "-c", CALLER, *merged(TINY, "steps=8")], cwd=tmp_path, env=variables, check=True)


def test_a_sweep_trains_and_saves_when_stopped_without_posix_signals_or_a_fork_server(tmp_path):
    (tmp_path / "sitecustomize.py").write_text(WINDOWS)
    path = os.pathsep.join([str(tmp_path), os.environ["PYTHONPATH"]])
    variables = os.environ | {"PYTHONPATH": path, "PYTHONIOENCODING": "cp1252"}
    overrides = merged(TINY, "name=α steps=10000000 eval.every=0 checkpoint.every=0")
    sweep = subprocess.Popen([sys.executable, ROOT / "train.py", "-m", *overrides], cwd=tmp_path, env=variables)
    try:
        until(lambda: sweep.poll() or any(path.read_text().count("\n") > 2 for path in tmp_path.rglob("metrics.csv")))
        sweep.send_signal(signal.SIGINT)
        assert sweep.wait(120) == 130
    finally:
        sweep.kill()
    (checkpoint,) = tmp_path.rglob("resume.pt")
    assert result(checkpoint.parents[1])["steps"] >= 100
