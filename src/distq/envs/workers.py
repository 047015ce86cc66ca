"""Objects that live in processes of their own, and whose methods are called through a pipe.

Gymnasium's `AsyncVectorEnv` would make a copy in this process, run the user's script again in each worker, and inherit
PyTorch from a sweep's fork server. So workers come from launchers: new interpreters that know only what they are sent.
"""

import atexit
import gc
import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
import time
import traceback
import warnings
from collections.abc import Callable, Hashable
from contextlib import suppress
from multiprocessing import connection, reduction
from multiprocessing.connection import Connection
from typing import Any

import cloudpickle
import psutil

from distq.errors import WorkerDied, ignore_output_errors

CAN_FORK = sys.platform == "linux"
# Seconds that a worker gets to close before it is killed. One that is in the middle of a call may be hanging.
IDLE_GRACE, BUSY_GRACE = 30.0, 2.0

Build = Callable[[], Any]


class WorkerTraceback(Exception):
    """The cause of an error that was raised in a worker, so that its own traceback is printed."""

    def __init__(self, text: str, frames: list[traceback.FrameSummary]) -> None:
        super().__init__(text, frames)
        self.text, self.frames = text, frames

    def __str__(self) -> str:
        return f"in the environment's process\n{self.text}"


class Channel:
    """Calls an object's methods. Between `send` and `receive`, both sides are free to work."""

    def __init__(self, pipe: Connection) -> None:
        self.pipe, self.is_busy = pipe, False

    def send(self, method: str, *args: Any) -> None:
        self.is_busy = True
        with suppress(OSError):  # `receive` reports the death
            self.pipe.send_bytes(pickle.dumps((method, args)))

    def receive(self) -> Any:
        try:
            reply = self.pipe.recv_bytes()
        except (EOFError, OSError):  # the latter if it died in the middle of its reply
            raise WorkerDied(f"the environment's process {self._cause_of_death()}") from None
        self.is_busy = False
        result, failure = pickle.loads(reply)
        if failure is not None:
            raise result from failure
        return result

    def call(self, method: str, *args: Any) -> Any:
        self.send(method, *args)
        return self.receive()

    def _cause_of_death(self) -> str:
        return "could not be started"


class Worker(Channel):
    """A new process that holds what `build` returns. It ends when it is closed, or when this process ends."""

    def __init__(self, build: Build, imports: Hashable | None = None) -> None:
        """Start the process. Workers with equal `imports` share the time and the memory that importing takes."""
        self.launcher = _root() if imports is None else _launcher_for(imports, build)
        pipe, self.pid = self.launcher.launch(build)
        self.deadline = 0.0
        super().__init__(pipe)

    def hang_up(self) -> None:
        """Tell it to close, without waiting for that."""
        if not self.pipe.closed:
            self.pipe.close()
            self.deadline = time.monotonic() + (BUSY_GRACE if self.is_busy else IDLE_GRACE)

    def close(self) -> int | None:
        """Wait until it has ended, and return its exit code if that is known."""
        self.hang_up()
        pid, self.pid = self.pid, 0
        if pid and self.launcher.is_ready:
            with suppress(WorkerDied):
                return self.launcher.call("stop", pid, self.deadline - time.monotonic())
        if pid:
            _kill_tree(pid)
        return None

    def _cause_of_death(self) -> str:
        code = self.close()
        if code is not None and code < 0:
            return f"was killed by signal {-code} ({signal.strsignal(-code)})"
        return "ended" if code is None else f"exited with code {code}"


class _Launcher(Channel):
    """This end of a process that starts workers."""

    def __init__(self, pipe: Connection, pid: int, process: "subprocess.Popen[bytes] | None" = None) -> None:
        super().__init__(pipe)
        self.pid, self.process, self.owner = pid, process, os.getpid()
        self.imported: dict[str, Any] = {}  # for each module that it has, this process's `__spec__` at that time

    @property
    def is_ready(self) -> bool:
        """Return False if it has died, if a call was interrupted, or if this process is a fork of its owner."""
        return self.owner == os.getpid() and not (self.pipe.closed or self.is_busy or self.pipe.poll())

    @property
    def is_stale(self) -> bool:
        """Return whether this process has reloaded one of its modules, as a notebook does after an edit."""
        return any(_spec_of(name) is not spec for name, spec in self.imported.items())

    def launch(self, build: Build | None) -> tuple[Connection, int]:
        """Start a worker, or without `build` another launcher. Return the pipe to it, and its process id."""
        parent_end, child_end = multiprocessing.Pipe()
        with child_end:
            self.send("start", build, _Context())
            with suppress(ConnectionError):
                reduction.send_handle(self.pipe, child_end.fileno(), self.pid)
            return parent_end, self.receive()


_ROOT = object()
_LAUNCHERS: dict[Hashable, _Launcher | None] = {}  # None stands for imports that do not bear a fork


def _root() -> _Launcher:
    """Return the launcher that has imported none of a user's code."""
    if (launcher := _LAUNCHERS.get(_ROOT)) and launcher.is_ready:
        return launcher
    parent_end, child_end = multiprocessing.Pipe()
    with child_end:
        inheritance: dict[str, Any] = {"pass_fds": [child_end.fileno()]}
        if sys.platform == "win32":
            inheritance = {"close_fds": False}
            os.set_handle_inheritable(child_end.fileno(), True)
        command = [sys.executable, "-P", "-u", "-c", _BOOTSTRAP, str(child_end.fileno())]
        variables = _Context().variables | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))}
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, env=variables, **inheritance)
    launcher = _LAUNCHERS[_ROOT] = _Launcher(parent_end, process.pid, process)
    return launcher


def _launcher_for(imports: Hashable, build: Build) -> _Launcher:
    """Return a launcher that has run `build`. Its workers keep that code, even if its files are edited meanwhile."""
    launcher = _LAUNCHERS.get(imports)
    if not CAN_FORK or (launcher is None and imports in _LAUNCHERS):
        return _root()
    if launcher is None or not launcher.is_ready or launcher.is_stale:
        launcher = _Launcher(*_root().launch(None))
    if (modules := launcher.call("preload", build, _Context())) is None:
        _LAUNCHERS[imports] = None
        return _root()
    launcher.imported |= {name: spec for name in modules if (spec := _spec_of(name))}
    _LAUNCHERS[imports] = launcher
    return launcher


@atexit.register
def _close_launchers() -> None:
    launchers = [launcher for launcher in _LAUNCHERS.values() if launcher and launcher.owner == os.getpid()]
    for launcher in launchers:
        launcher.pipe.close()
    for process in filter(None, (launcher.process for launcher in launchers)):
        process.wait()


def _spec_of(module: str) -> Any:
    return getattr(sys.modules.get(module), "__spec__", None)


def _kill_tree(pid: int) -> None:
    """Kill children before their parents, so that none is orphaned if this process is killed halfway."""
    with suppress(psutil.Error):
        process = psutil.Process(pid)
        for member in [*reversed(process.children(recursive=True)), process]:
            with suppress(psutil.Error):
                member.kill()


class _Context:
    """What a worker takes over from this process, as it is now and not as it was when the launcher started."""

    def __init__(self) -> None:
        self.folder, self.path = os.getcwd(), list(sys.path)  # noqa: PTH109
        self.variables = {"OMP_NUM_THREADS": "1", **os.environ}  # the copies share the cores
        self.start_method = "fork" if CAN_FORK else "spawn"

    def enter(self) -> None:
        os.chdir(self.folder)
        sys.path[:] = self.path
        os.environ.clear()
        os.environ.update(self.variables)


# What follows runs in the other processes.

_BOOTSTRAP = f"import signal; signal.signal(signal.SIGINT, signal.SIG_IGN); import {__name__} as w; w._run_root()"


class _Starter:
    """What a launcher holds."""

    def __init__(self, pipe: Connection) -> None:
        self.pipe = pipe
        self.children: dict[int, multiprocessing.process.BaseProcess] = {}

    def preload(self, build: Build, context: _Context) -> list[str] | None:
        """Return the modules that `build` imported, or None if it opened something that forks would share."""
        process, known = psutil.Process(), set(sys.modules)
        before = process.num_threads(), process.num_fds()
        context.enter()
        build()
        return list(sys.modules.keys() - known) if (process.num_threads(), process.num_fds()) == before else None

    def start(self, build: Build | None, context: _Context) -> int | None:
        gc.freeze()  # or a child's garbage collector would copy all the memory that it shares
        with type(self.pipe)(reduction.recv_handle(self.pipe)) as pipe:
            method: Any = multiprocessing.get_context(context.start_method)
            child = method.Process(target=_serve, args=(pipe, build, context))
            child.start()
        self.children[child.pid] = child
        return child.pid

    def stop(self, pid: int, grace: float) -> int | None:
        child = self.children.pop(pid)
        child.join(max(grace, 0))
        if child.is_alive():
            _kill_tree(pid)
            child.join()
        return child.exitcode

    def close(self) -> None:
        deadline = time.monotonic() + BUSY_GRACE
        for pid in list(self.children):
            self.stop(pid, deadline - time.monotonic())


def _run_root() -> None:
    import distq.envs.registered  # noqa: F401 (every worker needs it)

    _serve(getattr(connection, "PipeConnection", Connection)(int(sys.argv.pop())), None, _Context())


def _serve(pipe: Connection, build: Build | None, context: _Context) -> None:
    """Answer calls until the other end hangs up."""
    _prepare_process(pipe)
    context.enter()
    held: Any = None if build else _Starter(pipe)
    with suppress(EOFError, ConnectionError):
        while True:
            request = pipe.recv_bytes()
            try:
                if held is None and build:
                    held = build()
                method, args = pickle.loads(request)
                reply = pickle.dumps((getattr(held, method)(*args), None))
            except (Exception, SystemExit) as error:
                reply = _pickled_failure(error)
            pipe.send_bytes(reply)
    if held is not None:
        held.close()
    del held
    gc.collect()  # a child skips the interpreter's shutdown, which would flush the files that are still open


def _prepare_process(pipe: Connection) -> None:
    # These reach a terminal's or a scheduler's whole group. The run then saves, for which it needs its workers.
    for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGUSR1", "SIGUSR2"):
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), lambda *_: None)
    if sys.platform != "win32":  # a child that kept the pipe open would hide this process's death
        os.set_inheritable(pipe.fileno(), False)
        os.register_at_fork(after_in_child=pipe.close)
    if sys.platform == "linux":  # it then waits for a free core, and does not interrupt the learner on a busy one
        with suppress(OSError):
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
    ignore_output_errors()
    warnings.filterwarnings("ignore", module="gymnasium|pygame")


def _pickled_failure(error: BaseException) -> bytes:
    frames = list(traceback.extract_tb(error.__traceback__))
    failure = WorkerTraceback("".join(traceback.format_exception(error)).rstrip(), frames)
    try:
        pickle.loads(reply := cloudpickle.dumps((error, failure)))
    except Exception:  # not every exception can be rebuilt from its arguments
        return pickle.dumps((RuntimeError(f"{type(error).__name__}: {error}"), failure))
    return reply
