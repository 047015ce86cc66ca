"""A sweep from its plan to its summary."""

import signal
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from distq.config import imports
from distq.config.invocation import continuation, shown, sync_hint
from distq.config.machine import gigabytes
from distq.config.preflight import Preflight
from distq.errors import BadInput
from distq.reports.progress import Bar
from distq.settings import Settings
from distq.storage.folder import RunFolder, locked
from distq.storage.identity import versions
from distq.storage.job import Job
from distq.sweeps.local import Local
from distq.sweeps.packing import Capacity, Pack, make_packs
from distq.sweeps.plan import Plan, Request, make_plan
from distq.sweeps.schedule import Schedule
from distq.sweeps.slurm import Slurm
from distq.training.monitor import Monitor


class Sweep:
    """`run` takes each batch that the sweeper asks for: a grid is one batch, and Optuna sends many."""

    def __init__(self, folder: Path, name: str | None, resources: ExitStack) -> None:
        self.folder, self.resources = folder, resources
        self.command = continuation(folder, name, "multirun", "hydra.sweep.dir")
        self.bar, self.monitor = Bar(), Monitor()
        self.jobs: dict[Path, Job] = {}
        self.results: dict[Path, dict[str, Any]] = {}
        self.shared: Settings | None = None  # any job's settings, for what the whole sweep has in common

    def run(self, requests: list[Request]) -> list[dict[str, Any] | None]:
        """Each request's result, or None for an impossible one."""
        local = requests[0].config.get("hardware", {}).get("slurm") is None
        plan = make_plan(requests, self.folder, Preflight(local))
        for cell, cause in plan.impossible.items():
            self.bar.say(f"Skipping {cell or 'the job'}: {cause}")
        if plan.jobs:
            self._train(plan)
        return [self.results.get(path, {"status": "interrupted"}) if path else None for path in plan.cells]

    def conclude(self) -> int:
        """Write the report, sum up, and return the exit code."""
        if self.shared is None:
            raise BadInput("every job of the sweep is impossible")
        with imports.lasting():
            from distq.reports.report import write_report
            from distq.sweeps.summary_run import log_summary

        report = write_report([self.folder], self.folder / "report")
        self.bar.say(report.printable)
        log_summary(report, self.folder, self.shared.logger, self.bar.say)
        failed = {path: result for path, result in self.results.items() if result["status"] != "finished"}
        finished = len(self.results) - len(failed)
        if hint := sync_hint(self.folder, "*/wandb/offline-run-*"):
            self.bar.say(hint)
        for path, result in failed.items():
            self.bar.say(f"FAILED {self.jobs[path].title}: {result['error']}\n  log: {shown(RunFolder(path).log)}")
        self.bar.say(f"{finished} of {len(self.jobs)} jobs finished, {len(failed)} failed.")
        if finished < len(self.jobs):
            self.bar.say(f"To continue: {self.command}")
        self.bar.say(f"Report: {shown(report.folder / 'index.html')}")
        return 128 + self.monitor.stopping if self.monitor.stopping else int(bool(failed))

    def _train(self, plan: Plan) -> None:
        settings = next(iter(plan.needs.values())).settings
        hardware = settings.hardware
        workers = Local(hardware) if hardware.slurm is None else Slurm(hardware, self.folder)
        if self.shared is None:
            self.resources.enter_context(locked(self.folder))
            self.shared = settings
            self.bar.say(f"To continue this sweep: {self.command}")
        self.jobs |= plan.jobs
        todo = [job for job in plan.jobs.values() if self._needs_work(job)]
        capacity = Capacity.of(hardware)
        packs = make_packs(todo, plan.needs, capacity)
        self._announce(plan, packs, capacity)
        with self.bar, self.monitor.listening(signal.SIGINT, signal.SIGTERM):
            schedule = Schedule(packs, workers.start, capacity, hardware, self.monitor, self.bar)
            self.results |= schedule.run(done_already=len(self.jobs) - len(todo))

    def _needs_work(self, job: Job) -> bool:
        """Also puts its config in its folder, from which a report learns how many steps are planned."""
        folder = RunFolder(job.path)
        try:
            folder.admit(job.config)
            if finished := folder.is_finished(job.config["steps"]):
                result = self.results[job.path] = folder.result() or {}
                if (code := result["versions"]["code"]) != versions()["code"]:
                    self.bar.say(f"Finished under other code ({code}), and kept: {job.title}")
        except BadInput as error:
            self.results[job.path] = {"status": "refused", "error": str(error)}
            return False
        # Whoever holds the folder now, the worker waits for it and says so if it stays held.
        with suppress(BadInput), locked(job.path):
            if not finished or (folder.config() or {}).get("steps") != job.config["steps"]:
                folder.write_config(job.config)
        return not finished

    def _announce(self, plan: Plan, packs: list[Pack], capacity: Capacity) -> None:
        todo = sum(len(pack.jobs) for pack in packs)
        merged = sum(cell is not None for cell in plan.cells) - len(plan.jobs)
        notes = f" ({merged} more cells differ only in keys that have no effect)" if merged else ""
        self.bar.say(f"{len(plan.jobs)} jobs{notes}: {len(plan.jobs) - todo} already done, {todo} to run.")
        for caveat in sorted(filter(None, {need.settings.caveat() for need in plan.needs.values()})):
            self.bar.say(caveat)
        if first := capacity.at_once(packs):
            self.bar.say(
                f"{sum(len(pack.jobs) for pack in first)} at a time, in {len(first)} process(es) on {capacity.kind}, "
                f"with about {gigabytes(sum(pack.memory for pack in first))} of memory."
            )
