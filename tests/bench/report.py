"""The results as Markdown tables, and as JSON."""

import json
import os
import re
import subprocess
from pathlib import Path

from cases import CASES
from events import SIZE

# Figure: its heading, and its format.
COSTS = {
    "cpu": ("CPU, µs an event", ".1f"),
    "memory": ("Peak memory, MB", ".0f"),
    "per_delivery": ("Events a delivery", ".1f"),
    "bytes": ("Bytes delivered an event", ",.0f"),
    "sender": ("Sender, % of a core", ".0f"),
    "sink": ("Sink, % of a core", ".0f"),
}
OTHERS = {
    "p50": ("median delay, ms", ".3f"),
    "p99": ("p99 delay, ms", ".3f"),
    "scan": ("searched, MB/s", ",.0f"),
    "grep": ("searched by grep -F, MB/s", ",.0f"),
    "answer": ("to the last result, ms", ".0f"),
    "first": ("to the first result, ms", ".0f"),
    "start": ("from start to accepting, s", ".2f"),
    "memory": ("peak memory, MB", ".0f"),
    "cpu": ("CPU, µs an event", ".1f"),
}


def hardware(scratch):
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    volume = subprocess.check_output(["df", "--output=fstype", scratch], text=True).split()[-1]
    return (
        f"{len(os.sched_getaffinity(0))} cores of {model[1] if model else os.uname().machine}, "
        f"{memory:.0f} GiB, {volume}, Linux {os.uname().release}"
    )


def table(headings, rows, numeric):
    """`numeric` has the numbers of the columns that are set to the right."""
    rule = "".join("|--:" if number in numeric else "|---" for number in range(len(headings)))
    first, *lines = ["| " + " | ".join(row) + " |" for row in (headings, *rows)]
    return "\n".join([first, rule + "|", *lines]) if rows else ""


def naming(name, options):
    return [f"`{name}`", CASES[name].title.format_map(vars(options))]


def rates(results, options):
    def cost(name, figure, style):
        return format(results.median(name, figure), style) if results.values(name, figure) else ""

    rows = []
    for name in results.runs:
        if values := results.values(name, "rate"):
            shown = results.median(name, "rate"), min(values), max(values)
            median, low, high = (f"{round(value, -2):,.0f}" for value in shown)
            costs = [cost(name, figure, style) for figure, (_, style) in COSTS.items()]
            rows.append(
                [*naming(name, options), CASES[name].promise, median, f"{low} to {high}", *costs]
            )
    headings = ["Case", "What", "The sender is promised", "Events/s", "Slowest to fastest"]
    headings += [heading for heading, _ in COSTS.values()]
    return table(headings, rows, range(3, len(headings)))


def others(results, options):
    rows = []
    for name in results.runs:
        for figure, (heading, style) in OTHERS.items():
            values = results.values(name, figure)
            if values and not (figure in COSTS and results.values(name, "rate")):
                spread = f"{min(values):{style}} to {max(values):{style}}" if values[1:] else ""
                median = format(results.median(name, figure), style)
                rows.append([*naming(name, options), heading, median, spread])
    return table(["Case", "What", "Figure", "Result", "Least to most"], rows, [3, 4])


def judged(verdicts):
    def row(verdict):
        if verdict.lacks:
            return [verdict.title, "", verdict.target.wanted, f"unknown without `{verdict.lacks}`"]
        reached = verdict.target.amount(verdict.value)
        return [
            verdict.title,
            reached,
            verdict.target.wanted,
            "met" if verdict.is_met else "MISSED",
        ]

    return table(["Measure", "Reached", "Target", "Verdict"], list(map(row, verdicts)), [1, 2])


def markdown(results, verdicts, options):
    method = (
        f"Medians of {options.runs} runs of {options.seconds:g} s. Unless a row says otherwise, it "
        f"is Signalbox with durable SOAP, 100 events of {SIZE} bytes a request, and "
        f"{options.connections} connections."
    )
    absent = "\n".join(f"- `{name}` has no figures: {why}" for name, why in results.absent.items())
    parts = rates(results, options), others(results, options), method, absent, judged(verdicts)
    return "\n\n".join(filter(None, parts))


def as_json(results, verdicts, options):
    def described(verdict):
        met = None if verdict.lacks else verdict.is_met
        wanted = verdict.target.wanted
        return {"title": verdict.title, "reached": verdict.value, "target": wanted, "met": met}

    settings = "runs", "seconds", "connections", "children", "stored", "searched"
    whole = {
        "hardware": hardware(options.scratch),
        "options": {name: getattr(options, name) for name in settings},
        "runs": results.runs,
        "absent": results.absent,
        "targets": list(map(described, verdicts)),
    }
    return json.dumps(whole, indent=1, ensure_ascii=False) + "\n"
