"""Workers on this machine. Each pack has a process to itself, so a death takes no other pack with it."""

import os
import signal
from collections import Counter
from concurrent.futures import CancelledError
from contextlib import suppress
from pathlib import Path
from typing import Any

import pebble

from distq.config import machine
from distq.settings import Hardware
from distq.sweeps.forkserver import CONTEXT
from distq.sweeps.packing import Pack
from distq.sweeps.schedule import Died, Task
from distq.sweeps.worker import work_as_child


class Local:
    def __init__(self, hardware: Hardware) -> None:
        self.devices = [str(device) for device in machine.devices(hardware)]
        self.tasks: list[_Process] = []

    def start(self, pack: Pack) -> Task:
        """On the device that has the fewest packs."""
        self.tasks = [task for task in self.tasks if not task.done()]
        load = Counter(task.device for task in self.tasks)
        self.tasks.append(_Process(pack, min(self.devices, key=load.__getitem__)))
        return self.tasks[-1]


class _Process(Task):
    def __init__(self, pack: Pack, device: str) -> None:
        super().__init__(pack)
        self.device = device
        # Not a daemon, since an environment may start processes of its own.
        # Pebble's types call `context` by another name, which it ignores. It would then fork this threaded process.
        in_process = pebble.concurrent.process(daemon=False, context=CONTEXT)  # type: ignore[call-overload]
        self.future = in_process(work_as_child)(pack, device)

    def done(self) -> bool:
        return self.future.done()

    def results(self) -> dict[Path, dict[str, Any]]:
        try:
            return self.future.result()
        except pebble.ProcessExpired as death:
            killed = (
                f"was killed by signal {-death.exitcode} ({signal.strsignal(-death.exitcode)})"
                if death.exitcode < 0
                else ""
            )
            raise Died(f"its process {killed or f'exited with code {death.exitcode}'}") from None
        except (Exception, CancelledError, KeyboardInterrupt) as error:
            raise Died(f"its process ended with {error!r}") from None

    def stop(self) -> None:
        self._send(signal.SIGTERM)

    def kill(self) -> None:
        if self.beat is None:
            self.future.cancel()
        self._send(signal.SIGKILL)

    def _send(self, number: signal.Signals) -> None:
        if self.beat is not None and not self.done():
            with suppress(ProcessLookupError):
                os.kill(self.beat.pid, number)
