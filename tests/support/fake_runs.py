"""Run folders with given scores, for tests of the report."""

from copy import deepcopy
from functools import cache

from distq.storage.folder import MetricsCsv, RunFolder
from support.running import checked


@cache
def config(overrides):
    return checked(f"steps=100 replay.capacity=100 {overrides}").settings.dump()


def fake(folder, overrides, scores, facts=None, **changes):
    """A run for each score, which was half of that halfway. A word in place of a score is its status."""
    for seed, score in enumerate(scores):
        run, own = (
            RunFolder(folder / f"run-{len(list(folder.glob('*')))}"),
            deepcopy(config(overrides)) | {"seed": seed},
        )
        own["env"] |= changes
        run.path.mkdir(parents=True)
        run.write_config(own)
        if score == "waiting":
            continue
        if isinstance(score, str):
            run.write_result({"status": score, "steps": 50, "error": "it <b>broke</b>"})
            continue
        MetricsCsv(run, [{"step": own["steps"] // 2, "eval/return": score / 2, "support/clipped": 0.25}])
        usual = {
            "evaluation": {"calibration/crps": 1.0},
            "support_advice": None,
            "versions": {"code": "abc", "distq": "0.4.0"},
            "seconds": 2.0,
        }
        run.write_result(
            {"status": "finished", "steps": own["steps"], "eval_return_mean": score, **usual} | (facts or {})
        )
