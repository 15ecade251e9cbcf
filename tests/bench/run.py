"""Measures a node beside its peers, the tree and the meter. docs/internals/performance.md has the method.

The exit status is 1 if a case breaks or loses events, and never because of a figure.
"""

import argparse
import resource
import shlex
import signal
import sys
from pathlib import Path

import cases
import chart
import console
import idle
import meter
import report
import results
import sites
import spread
import targets

ROUTING = {"spread": spread.report, "idle": idle.report}
OTHERS = {**ROUTING, "sites": sites.report, "console": console.report}
CASES = [*cases.CASES, *meter.CASES, *OTHERS]
SLOW = ["idle", "sites", "console"]
TREE = ["batch", "link", "relay", *ROUTING]
METER = ["batch", "rules", *meter.CASES]
COUNTS = "runs connections machines children sites changes polls samples".split()
COUNTS += "backlog pauses stored searched".split()


def parse_options():
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    add = parser.add_argument
    usual = f"by default, all but {', '.join(SLOW)}"
    add("cases", nargs="*", metavar="CASE", help=f"{', '.join(CASES)}; {usual}")
    add("--tree", action="store_true", help=f"the cases {', '.join(TREE)}")
    add("--meter", action="store_true", help=f"the cases {', '.join(METER)}")
    add("--seconds", type=float, default=2, help="of publishing in each run (%(default)s)")
    add("--runs", type=int, default=3, help="of each case (%(default)s)")
    add("--connections", type=int, default=64, help="of the publishers (%(default)s)")
    add(
        "--children",
        type=int,
        default=50,
        help="in spread, children and search-sites (%(default)s)",
    )
    add("--machines", type=int, default=5000, help="in windows-machines (%(default)s)")
    add("--sites", type=int, default=300, help="in sites (%(default)s)")
    add("--changes", type=int, default=20, help="in spread (%(default)s)")
    add("--polls", type=int, default=1, help="in idle, each of five minutes (%(default)s)")
    add("--samples", type=int, default=300, help="high events in meter-* (%(default)s)")
    add("--backlog", type=int, default=200, metavar="MB", help="in meter-* (%(default)s)")
    add("--pauses", type=int, default=10, help="in meter-link (%(default)s)")
    add("--stored", type=int, default=5000, metavar="MB", help="in backlog (%(default)s)")
    add("--searched", type=int, default=5000, metavar="MB", help="in search-* (%(default)s)")
    add("--json", type=Path, metavar="FILE", help="gets the figures of every run, and the targets")
    add("--chart", type=Path, metavar="FILE", help="gets the targets as an SVG chart")
    add("--disk-limit", default="16GiB", metavar="SIZE", help="of the node (%(default)s)")
    add("--scratch", type=Path, required=True, metavar="DIR", help="where data goes (build)")
    add(
        "--wrap",
        type=shlex.split,
        default=[],
        metavar="COMMAND",
        help="runs the publishers' node, as in --wrap 'perf record -g -o build/perf.data'",
    )
    add("--tools", type=Path, required=True, help=argparse.SUPPRESS)
    add("--peers", type=Path, required=True, help=argparse.SUPPRESS)
    options = parser.parse_intermixed_args()
    if unknown := set(options.cases) - set(CASES):
        parser.error(f"no such case: {', '.join(sorted(unknown))}")
    if not options.seconds >= 0.01:
        parser.error("--seconds must be at least 0.01")
    for file in filter(None, [options.json, options.chart]):
        if not file.parent.is_dir():
            parser.error(f"no such folder: {file.parent}")
    for count in COUNTS:
        if getattr(options, count) < 1:
            parser.error(f"--{count} must be at least 1")
    chosen = options.cases + TREE * options.tree + METER * options.meter
    options.cases = list(dict.fromkeys(chosen)) or [name for name in CASES if name not in SLOW]
    return options


def compare(options):
    """Returns whether a case failed."""
    found = results.gather(options.cases, options)
    verdicts = targets.judge(found, options)
    if found.runs:
        print(report.markdown(found, verdicts, options), end="\n\n", flush=True)
    if options.json:
        options.json.write_text(report.as_json(found, verdicts, options))
    if options.chart:
        options.chart.write_text(chart.svg(verdicts))
    return found.failed


def main():
    options = parse_options()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So the servers are stopped.
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))

    failed = compare(options)
    if names := [name for name in options.cases if name in meter.CASES]:
        meter.report(names, options)
        print(flush=True)
    for name, other in OTHERS.items():
        if name in options.cases:
            other(options)
            print(flush=True)
    print(f"On {report.hardware(options.scratch)}.")
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
