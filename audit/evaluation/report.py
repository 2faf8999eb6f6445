"""An evaluation's summary, for a terminal."""

from collections.abc import Iterator, Sequence
from typing import Any

from audit.evaluation.measures import MEASURES, Figure, Measure
from audit.models import Evaluation

FAKE = (
    "The model was not reached at api.anthropic.com, so it is taken to be a stand-in. These "
    "figures test the harness, and say nothing about a model's quality."
)
SAME_PLAYBOOKS = (
    "Both rosters run the same playbooks on the local engine, so this comparison says nothing "
    "about whether the split is worth having."
)


def table(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        yield "  ".join(map(str.ljust, row, widths)).rstrip()


def cell(measure: Measure, figure: Figure | None) -> str:
    if figure is None:
        return "-"
    value, low, high = (measure.shown(figure[part]) for part in ("value", "low", "high"))
    return f"{value} ({low} to {high}; n={figure['n']})"


def figures(rosters: dict[str, dict[str, Any]], repeats: int) -> Iterator[str]:
    columns, share = rosters.values(), MEASURES["right_end"]
    rows = [["With 95% intervals", *rosters]]
    for name, measure in MEASURES.items():
        rows.append([measure.label, *(cell(measure, each.get(name)) for each in columns)])
        if name == "first_call_accuracy":
            by_agent = [each["first_call_by_agent"] for each in columns]
            rows += [
                [f"  {agent}", *(cell(share, each.get(agent)) for each in by_agent)]
                for agent in dict.fromkeys(agent for each in by_agent for agent in each)
            ]
    rows += [
        [f"pass^{k}", *(cell(share, each["pass_k"][str(k)]) for each in columns)]
        for k in range(2, repeats + 1)
    ]
    return table(rows)


def differences(title: str, paired: dict[str, Any]) -> Iterator[str]:
    rows = [[title, "Difference", "Smallest detectable", ""]]
    for name, found in paired["measures"].items():
        shown = MEASURES[name].shown
        change, low, high = (shown(found[part], "+") for part in ("difference", "low", "high"))
        spread = f"{change} ({low} to {high})"
        rows.append([MEASURES[name].label, spread, shown(found["detectable"]), found["outcome"]])
    yield ""
    yield from table(rows)
    worse = "; ".join(MEASURES[name].label.lower() for name in paired["worse"])
    yield f"Worse: {worse or 'no measure, beyond noise'}."
    if paired["worse_cases"]:
        yield f"Cases that got worse: {', '.join(paired['worse_cases'])}."


def failures(summary: dict[str, Any]) -> Iterator[str]:
    rosters: dict[tuple[str, str], dict[str, None]] = {}
    for each in sorted(summary["failures"], key=lambda each: not each["false_success"]):
        mark = ["FALSE SUCCESS."] * each["false_success"]
        what = " ".join([*mark, *each["faults"], *each["violations"]])
        rosters.setdefault((each["case"], what), {})[each["roster"]] = None
    if rosters:
        yield "\nDid not end as expected:"
    for (case, what), names in rosters.items():
        yield f"  {case} ({', '.join(names)}): {what}"


def describe(summary: dict[str, Any]) -> Iterator[str]:
    model = f" ({summary['model']})" * bool(summary["model"])
    times = f", {summary['repeats']} times each" * (summary["repeats"] > 1)
    cases = f"{summary['cases']} case{'' if summary['cases'] == 1 else 's'}"
    yield f"{cases} on the {summary['engine']} engine{model}{times}."
    if summary["fake"]:
        yield FAKE
    yield ""
    yield from figures(summary["rosters"], summary["repeats"])
    if comparison := summary["comparison"]:
        yield from differences("single, less split", comparison)
        verdict = Evaluation.Verdict(comparison["verdict"]).label
        yield f"On choosing tools: {verdict}." if summary["model"] else SAME_PLAYBOOKS
    for roster, since in summary["since_baseline"].items():
        yield from differences(f"{roster}, less its baseline", since)
    yield from failures(summary)
    yield ""
    yield from summary["regressions"]
    yield f"False successes: {summary['false_successes']}. Violations: {summary['violations']}."
