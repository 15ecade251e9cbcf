"""A node's memory when idle; and its memory, restart and cost with a large backlog."""

import math
import os
import time

import ends
import setups
from events import SIZE
from processes import cpu_seconds, peak_megabytes

WORK = ends.Work(events=100)
CRASHES = 3
LAST_SHARE = 0.05  # Of the backlog: what is published after a restart, before the next crash.


def when_idle(options):
    with ends.rigged(options) as rig, setups.alone(rig) as server:
        time.sleep(1)
        return {"memory": peak_megabytes(*server.pids)}


def with_backlog(options, share):
    """That share of --stored waits for a paused subscription, which is resumed after the crashes.

    `start` is the slowest restart. `cpu` is for accepting an event and delivering it.
    """
    wanted = options.stored * share * 1e6 / SIZE
    later = [wanted * LAST_SHARE] * (CRASHES - 1)
    sent, cpu, peaks, starts = 0, 0, [], []
    with ends.rigged(options, WORK) as rig, setups.alone(rig) as server:
        server.node.run("subscription", "pause", "sub0")
        os.sync()
        for count in wanted, *later:
            cpu -= cpu_seconds(*server.pids)
            with rig.publish(server, first=sent, events=math.ceil(count)) as report:
                sent += report.sent
            cpu += cpu_seconds(*server.pids)
            peaks.append(peak_megabytes(*server.pids))
            starts.append(setups.restart(rig, server))
        assert rig.sink.get(0)["events"] == 0, "the subscription was not paused"

        cpu -= cpu_seconds(*server.pids)
        server.node.run("subscription", "resume", "sub0")
        rig.sink.collect(sent)
        cpu += cpu_seconds(*server.pids)
        peaks.append(peak_megabytes(*server.pids))
    return {"cpu": cpu / sent * 1e6, "memory": max(peaks), "start": max(starts)}
