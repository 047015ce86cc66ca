"""Planning a sweep, training its jobs and reporting on them."""

from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from distq.analysis.bars import Bar
from distq.errors import ConfigError, ignore_output_errors
from distq.launch.config import continuing
from distq.launch.config.compose import Request
from distq.launch.config.invocation import continuation, shown, sync_hints
from distq.launch.config.machine import devices, gigabytes
from distq.launch.config.preflight import Preflight
from distq.launch.config.process import lasting_imports
from distq.launch.sweeps.local import Local
from distq.launch.sweeps.packing import Capacity, Pack, make_packs
from distq.launch.sweeps.plan import Plan, make_plan
from distq.launch.sweeps.schedule import Schedule, has_failed
from distq.launch.sweeps.slurm import Slurm
from distq.settings import Settings
from distq.storage.folder import InUse, RunFolder, locked
from distq.storage.identity import versions
from distq.storage.job import Job
from distq.training.progress import Progress


class Sweep:
    """`run` takes each batch that the sweeper asks for: a grid is one batch, and Optuna sends many."""

    def __init__(self, folder: Path, name: str | None, variables: dict[str, str], resources: ExitStack) -> None:
        """`variables` are those of `hydra.job.env_set` that the launching process has set for all jobs."""
        self.folder, self.variables, self.resources = folder, variables, resources
        self.command = continuation(folder, name, "multirun", "hydra.sweep.dir")
        ignore_output_errors()
        self.bar, self.progress = Bar(), Progress()
        self.jobs: dict[Path, Job] = {}
        self.results: dict[Path, dict[str, Any]] = {}
        self.shared: Settings | None = None  # any job's settings, for what the whole sweep has in common

    def plan(self, requests: list[Request]) -> Plan:
        local = requests[0].config.get("hardware", {}).get("slurm") is None
        requests = [
            replace(request, variables=dict(request.variables.items() - self.variables.items())) for request in requests
        ]
        plan = make_plan(requests, self.folder, Preflight(local))
        for note in plan.notes:
            self.bar.info(note)
        for cell, cause in plan.impossible.items():
            self.bar.info(f"Skipping {cell or 'the job'}: {cause}")
        return plan

    def run(self, plan: Plan) -> list[dict[str, Any] | None]:
        """Train the plan's jobs, and return each request's result, or None for an impossible one."""
        if plan.jobs:
            self._train(plan)
        return [self.results.get(path, {"status": "interrupted"}) if path else None for path in plan.cells]

    def finish(self) -> int:
        """Write the report, print a summary, and return the exit code."""
        if self.shared is None:
            raise ConfigError("every job of the sweep is impossible")
        page = self._report(self.shared)
        for hint in sync_hints(self.folder, "*/"):
            self.bar.info(hint)
        failed = {path: result for path, result in self.results.items() if has_failed(result)}
        for path, result in failed.items():
            log = RunFolder(path).log
            details = f"\n  log: {shown(log)}" if log.exists() else ""
            self.bar.info(f"FAILED {self.jobs[path].title}: {result['error']}{details}")
        for path, result in self.results.items():
            if result["status"] == "interrupted":
                self.bar.info(f"Stopped from wandb, and saved at step {result['steps']:,}: {self.jobs[path].title}")
        finished = sum(result["status"] == "finished" for result in self.results.values())
        self.bar.info(f"{finished} of {len(self.jobs)} jobs finished, {len(failed)} failed.")
        if finished < len(self.jobs) or page is None:
            self.bar.info(f"To continue: {self.command}")
        if page is not None:
            self.bar.info(f"Report: {shown(page)}")
        return 128 + self.progress.stopping if self.progress.stopping else int(bool(failed) or page is None)

    def _report(self, settings: Settings) -> Path | None:
        """Write the report and return its page, or None if it could not be written."""
        with lasting_imports():
            from distq.analysis.reports.report import Report
            from distq.launch.sweeps.summary_run import log_summary

        try:
            report = Report([self.folder], self.folder / "report")
        except (OSError, ConfigError) as error:
            self.bar.info(f"The report could not be written: {error}")
            return None
        self.bar.info(report.printable)
        log_summary(report, settings.logger, self.bar.info)
        return report.folder / "index.html"

    def _train(self, plan: Plan) -> None:
        settings = next(iter(plan.needs.values())).settings
        hardware = settings.hardware
        small = all(need.small for need in plan.needs.values())
        capacity = Capacity.of(hardware, small)
        workers: Local | Slurm
        if hardware.slurm is None:
            workers = Local(devices(hardware, small), min(capacity.processes, len(plan.jobs)))
        else:
            workers = Slurm(hardware, self.folder, self.bar.info)
        if self.shared is None:
            self.resources.enter_context(locked(self.folder))
            self.shared = settings
            self.bar.info(f"To continue this sweep: {self.command}")
        self.jobs |= plan.jobs
        todo = [job for job in plan.jobs.values() if self._needs_work(job, plan.requests[job.path])]
        packs = make_packs(todo, plan.needs, capacity)
        self._announce(plan, packs, capacity)
        with self.bar, self.progress.listening():
            schedule = Schedule(packs, workers.start, capacity, hardware, self.progress, self.bar)
            self.results |= schedule.run(done_already=len(self.jobs) - len(todo))

    def _needs_work(self, job: Job, requests: list[Request]) -> bool:
        """Return whether the job has to train. Also write its config, from which a report learns what is planned."""
        folder = RunFolder(job.path)
        try:
            folder.check_resumable(job.config)
            # The worker waits for a folder that is in use, and meets a full disk itself.
            with suppress(InUse, OSError), locked(job.path):
                continuing.remember(job.path, requests, job.config)
                if folder.last_finished() is None:  # a finished job keeps its config until it trains again
                    folder.write_config(job.config)
        except (ConfigError, OSError) as error:
            self.results[job.path] = {"status": "refused", "error": str(error)}
            return False
        changes = folder.describe_code_changes(job.config)
        if finished := folder.is_finished(job.config["steps"]):
            result = self.results[job.path] = folder.last_finished() or {}
            if (code := result["versions"]["code"]) != versions()["code"]:
                changes = changes or f"other code ({code})"
        if changes:
            self.bar.info(f"{'Finished' if finished else 'Begun'} under {changes}, and kept: {job.title}")
        return not finished

    def _announce(self, plan: Plan, packs: list[Pack], capacity: Capacity) -> None:
        todo = sum(len(pack.jobs) for pack in packs)
        merged = sum(cell is not None for cell in plan.cells) - len(plan.jobs)
        notes = f" ({merged} more cells differ only in keys that have no effect)" if merged else ""
        self.bar.info(f"{len(plan.jobs)} jobs{notes}: {len(plan.jobs) - todo} already done, {todo} to run.")
        for caveat in sorted(filter(None, {need.settings.caveat() for need in plan.needs.values()})):
            self.bar.info(caveat)
        if first := capacity.at_once(packs):
            self.bar.info(
                f"{sum(len(pack.jobs) for pack in first)} at a time, in {len(first)} process(es) on {capacity.kind}, "
                f"with about {gigabytes(sum(pack.memory for pack in first))} of memory."
            )
