import os
import shutil
from pathlib import Path

import pytest
import torch
from hypothesis import settings

from distq.launch.config import files

SHIPPED = files.CONF

settings.register_profile("quick", max_examples=40, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")
torch.set_num_threads(1)


@pytest.fixture(autouse=True, scope="session")
def _cut_off(tmp_path_factory):
    """No test sees the user's wandb account, and the commands that tests start can import the tests' modules."""
    home = tmp_path_factory.mktemp("wandb-home")
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("WANDB_")]:
            patch.delenv(name)
        for name in ("WANDB_CONFIG_DIR", "WANDB_CACHE_DIR", "WANDB_DATA_DIR"):
            patch.setenv(name, str(home))
        patch.setenv("NETRC", str(home / "netrc"))
        patch.setenv("WANDB_ERROR_REPORTING", "false")
        patch.setenv("PYTHONPATH", str(Path(__file__).parent), prepend=os.pathsep)
        yield


@pytest.fixture
def server(monkeypatch):
    """A stand-in for wandb's server, on loopback, for which this process has a key."""
    import wandb
    from support.wandb_server import WandbServer

    wandb.teardown()  # wandb reads its environment once
    with WandbServer() as server:
        for name, value in server.environment.items():
            monkeypatch.setenv(name, value)
        yield server
        wandb.teardown()


@pytest.fixture(autouse=True, scope="session")
def _own_conf(tmp_path_factory):
    """The files in tests/conf replace the shipped ones, so that retuning a preset breaks no test of something else."""
    conf = shutil.copytree(SHIPPED, tmp_path_factory.mktemp("tests") / "conf")
    shutil.copytree(Path(__file__).parent / "conf", conf, dirs_exist_ok=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(files, "CONF", conf)
        patch.setenv("SHIPPED_CONF", str(conf))
        yield


@pytest.fixture(autouse=True)
def _shipped_conf(request, monkeypatch):
    if request.node.get_closest_marker("presets"):
        monkeypatch.setattr(files, "CONF", SHIPPED)
        monkeypatch.delenv("SHIPPED_CONF")


def pytest_addoption(parser):
    parser.addoption("--no-training", action="store_true", help="skip each test that trains or starts a command")


@pytest.fixture(autouse=True, scope="session")
def _no_training(request):
    with pytest.MonkeyPatch.context() as patch:
        if request.config.getoption("--no-training"):
            for name in ("distq.training.fit.train", "support.running.Command.__init__"):
                patch.setattr(name, lambda *args, **kwargs: pytest.skip("it trains"))
        yield


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not torch.cuda.is_available():
        pytest.skip("needs a CUDA device")
