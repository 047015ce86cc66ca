"""Workers on this machine. Each pack has a process to itself, so a crash affects no other pack."""

import signal
from collections import Counter
from concurrent.futures import CancelledError
from contextlib import suppress
from pathlib import Path
from typing import Any

import pebble
import psutil
import torch

from distq.launch.config import machine
from distq.launch.config.process import WORKERS
from distq.launch.sweeps.packing import Pack
from distq.launch.sweeps.schedule import Died, Task
from distq.launch.sweeps.worker import work_as_child


class Local:
    def __init__(self, devices: list[torch.device], processes: int) -> None:
        self.devices = [str(device) for device in devices]
        self.gpu_room = machine.gpu_replay_room(devices, processes)
        self.tasks: list[_Process] = []

    def start(self, pack: Pack) -> Task:
        """Start the pack on the device that has the fewest packs."""
        self.tasks = [task for task in self.tasks if not task.done()]
        load = Counter(task.device for task in self.tasks)
        self.tasks.append(_Process(pack.with_gpu_room(self.gpu_room), min(self.devices, key=load.__getitem__)))
        return self.tasks[-1]


class _Process(Task):
    def __init__(self, pack: Pack, device: str) -> None:
        super().__init__(pack)
        self.device = device
        # Not a daemon, since an environment may start processes of its own.
        # Pebble's types call `context` by another name, which it ignores. It would then fork this threaded process.
        in_process = pebble.concurrent.process(daemon=False, context=WORKERS)  # type: ignore[call-overload]
        # The worker saves and leaves when this pipe closes: on `stop`, or if this process dies. Windows has no signal
        # that a process could handle.
        workers_end, self.lifeline = WORKERS.Pipe(duplex=False)
        with workers_end:
            self.future = in_process(work_as_child)(pack, device, workers_end)

    def done(self) -> bool:
        return self.future.done()

    def results(self) -> dict[Path, dict[str, Any]]:
        try:
            return self.future.result()
        except pebble.ProcessExpired as death:
            if (code := death.exitcode) < 0:
                raise Died(f"its process was killed by signal {-code} ({signal.strsignal(-code)})") from None
            raise Died(f"its process exited with code {code}") from None
        except (Exception, CancelledError, KeyboardInterrupt) as error:
            raise Died(f"its process ended with {error!r}") from None

    def stop(self) -> None:
        self.lifeline.close()

    def kill(self) -> None:
        if self.beat is None:
            self.future.cancel()
        elif not self.done():
            with suppress(psutil.NoSuchProcess):
                psutil.Process(self.beat.pid).kill()
