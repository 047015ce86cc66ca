"""What a reader must know before trusting a ranking: who is set apart, and whose code has changed."""

from distq.evaluation.labels import BIASED_Z
from distq.reports.comparison import Comparison, grouped
from distq.reports.naming import varying_keys
from distq.reports.records import Variant
from distq.storage import provenance
from distq.storage.identity import UNRECORDED

MOST_NAMED = 10  # runs in one line


def cautions(comparison: Comparison) -> list[str]:
    lines = []
    for same_env in grouped(comparison.settings, lambda one: one.env):
        name, varying = comparison.env_name(same_env[0]), varying_keys([one.values for one in same_env])
        if protocol := [key for key in varying if key.startswith("eval.") and key != "eval.every"]:
            lines.append(
                f"{name}: runs that were evaluated differently ({', '.join(protocol)}) are not ranked together."
            )
        if "steps" in varying:
            lines.append(f"{name}: runs of different lengths are not ranked together.")
        lines += _edits(same_env, "env", f"{name}: runs under different versions of the environment are not ranked")
    own_agents = [one for one in comparison.settings if "code.agent" in one.values]
    for same_classes in grouped(own_agents, lambda one: tuple(provenance.named_in(one.config)["agent"])):
        lines += _edits(same_classes, "agent", "Seeds under different versions of the agent's code are not pooled")
    if any(UNRECORDED in version for one in comparison.settings for version in one.config["code"].values()):
        lines.append("Some runs have no record of your own code, so an edit between them would not show.")
    lines += _about_z(comparison)
    results = [record.result for one in comparison.settings for record in one.finished]
    releases = {result["versions"]["distq"] for result in results}
    releases.update(release for result in results for release in result.get("conditions", {}).get("release", ()))
    if len(releases) > 1:
        lines.append(f"These runs were trained by several releases of distq: {', '.join(sorted(releases))}.")
    elif len(codes := {result["versions"]["code"] for result in results}) > 1:
        lines.append(f"These runs finished under {len(codes)} versions of distq's code: {', '.join(sorted(codes))}.")
    return lines


def _about_z(comparison: Comparison) -> list[str]:
    lines = []
    if biased := [comparison.label(one) for one in comparison.settings if one.biases_z]:
        lines.append(f"With {'; '.join(dict.fromkeys(biased[:MOST_NAMED]))}, {BIASED_Z}.")
    for ranking in comparison.rankings:
        records = [record for one in ranking for record in one.finished]
        if causes := [cause for record in records if (cause := record.result.get("uncalibrated"))]:
            lines.append(f"{comparison.title(ranking[0])}: {len(causes)} run(s) have no calibration: {causes[0]}.")
    return lines


def _edits(settings: list[Variant], part: str, consequence: str) -> list[str]:
    """What was edited, and the runs under each version."""
    key = f"code.{part}"
    groups = grouped(settings, lambda one: one.values.get(key))
    if len(groups) < 2 and "→" not in settings[0].values.get(key, ""):
        return []
    versions = [
        version
        for group in groups
        for record in group[0].seeds.values()
        for version in provenance.recorded(record.result)
        if version[part]
    ]
    edited = provenance.differing(versions, [part])
    cause = f" Edited: {', '.join(edited)}." if edited else ""
    lines = [f"{consequence} together.{cause} If they behave alike, use distq-compare --ignore-edits."]
    for group in groups:
        names = [record.path.name for one in group for record in one.seeds.values()]
        more = f" and {len(names) - MOST_NAMED} more" if len(names) > MOST_NAMED else ""
        lines.append(f"  {key}={group[0].values.get(key, UNRECORDED)}: {', '.join(names[:MOST_NAMED])}{more}")
    return lines
