"""Many sites under two regions over TLS, of which one is destroyed while every site publishes.

The sites join with one token, and get their fallback from its group. The region north is cut off
from the root until it holds events of all its sites, and is then killed and its folder removed.
The case fails if an acknowledged event does not arrive. It also times what an operator would ask
the root, before and after.
"""

import concurrent.futures
import contextlib
import http.client
import itertools
import shutil
import sys
import threading
import time

import processes
import servers
from harness import PATIENCE, Node, Subscriber, Wire, wait_for
from harness.tls import Authority

DISK_LIMIT, SITE_DISK_LIMIT = "1GiB", "64MiB"
STARTERS = PUBLISHERS = 8  # Threads.
PERIOD = 2  # Seconds from one request to a site until the next.
EVENTS_A_REQUEST, EVENT_SIZE = 10, 512
LONG_WAIT = 5 * PATIENCE
COMMANDS = ["node list", "node list --problems", "status --tree", "matrix"]


def note(text):
    print(f"sites: {text}", file=sys.stderr, flush=True)


class Arrivals(Subscriber):
    """Keeps each event's id and the time of its first arrival, by its label."""

    def __init__(self):
        self.first, self.repeated, self.renamed = {}, 0, []
        super().__init__()

    def conclude(self, post, answer):
        for event in post.events:
            label = event.text.rstrip(".")
            self.repeated += label in self.first
            if self.first.setdefault(label, (event.id, post.time))[0] != event.id:
                self.renamed.append(label)
        post.body, post.events = b"", []
        return answer, []

    def missing(self, labels):
        return [label for label in labels if label not in self.first]


class Load(contextlib.AbstractContextManager):
    """Publishes at every site until it is left. A refusal fails the case, as a site's end does."""

    def __init__(self, sites, token):
        self.token, self.ending = token, threading.Event()
        self.acknowledged = {site.name: [] for site in sites}  # Labels, in order.
        self.serials = itertools.count()
        self.pool = concurrent.futures.ThreadPoolExecutor(PUBLISHERS)
        self.work = [
            self.pool.submit(self.publish, sites[first::PUBLISHERS]) for first in range(PUBLISHERS)
        ]

    def publish(self, sites):
        with contextlib.ExitStack() as stack:
            links = [stack.enter_context(contextlib.closing(site.connect())) for site in sites]
            for site, link in itertools.cycle(zip(sites, links)):
                due = time.monotonic() + PERIOD / len(sites)
                labels = [f"{site.name} {next(self.serials)}" for _ in range(EVENTS_A_REQUEST)]
                lines = [label.ljust(EVENT_SIZE, ".") for label in labels]
                try:
                    site.publish("auth", lines, token=self.token, over=link)
                    self.acknowledged[site.name] += labels
                except (OSError, http.client.HTTPException) as error:
                    assert site.process.poll() is None, f"{site.name} has ended:\n{site.log}"
                    note(f"{site.name} has not answered: {error!r}")
                    link.close()
                if self.ending.wait(due - time.monotonic()):
                    return

    def fresh(self, sites):
        """For each site, the label of an event that is yet to be sent. Returns once all have been."""
        counts = {site.name: len(self.acknowledged[site.name]) + EVENTS_A_REQUEST for site in sites}

        def sent():
            for work in filter(concurrent.futures.Future.done, self.work):
                work.result()
            return all(len(self.acknowledged[name]) > count for name, count in counts.items())

        wait_for(sent, "every site to take more events", LONG_WAIT)
        return [self.acknowledged[name][count] for name, count in counts.items()]

    def labels(self):
        return [label for labels in self.acknowledged.values() for label in labels]

    def __exit__(self, *error):
        self.ending.set()
        self.pool.shutdown()
        for work in self.work:
            work.result()


class Fleet(contextlib.ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.folder, self.nodes = folder, []
        self.authority = Authority(folder / "certificates")
        self.callback(self.stop)

    def stop(self):
        for node in self.living():
            node.process.kill()
        for node in self.living():
            node.process.wait()

    def living(self):
        return [node for node in self.nodes if node.process]

    def node(self, name, disk_limit, *arguments):
        node = Node(self.folder / name, self.folder / "home", arguments, disk_limit=disk_limit)
        node.name = name
        self.authority.trust(node)
        self.nodes.append(node)
        return node

    def join_token(self, name, *flags):
        file = self.folder / f"{name}.token"
        file.write_text(self.root.run("join-token", "create", name, *flags).stdout)
        return file

    def join(self, name, url, token_file, disk_limit):
        arguments = "--name", name, "--parent", url, "--token-file", token_file
        node = self.node(name, disk_limit, *arguments)
        try:
            return node.start()
        except AssertionError as error:
            raise AssertionError(f"{name} has not joined:\n{node.log}") from error

    def start_regions(self):
        self.root = root = self.authority.serve(self.node("root", DISK_LIMIT)).start()
        self.wire = Wire(lambda: ("127.0.0.1", servers.port_of(root)))
        self.callback(self.wire.close)
        token = self.join_token("regions", "--parent", "root")
        with open(self.authority.file, "a") as bundle:
            bundle.write(root.run("join-token", "authority").stdout)
        self.north = self.join("north", self.wire.url.replace("http", "https"), token, DISK_LIMIT)
        self.south = self.join("south", root.url, token, DISK_LIMIT)

    def start_sites(self, count):
        """Those of even number are under north."""
        self.root.run("group", "create", "shops", "--fallback", "south", "--pin", "auth")
        token = self.join_token("shops", "--group", "shops", "--uses", count)

        def join(number):
            region = [self.north, self.south][number % 2]
            return self.join(f"shop{number:03}", region.url, token, SITE_DISK_LIMIT)

        with concurrent.futures.ThreadPoolExecutor(STARTERS) as pool:
            self.sites = list(pool.map(join, range(count)))
        self.orphans = self.sites[::2]

    def note(self, text):
        def cpu(*nodes):
            return processes.cpu_seconds(*(node.process.pid for node in nodes))

        note(
            f"{text}. CPU so far: the root {cpu(self.root):.1f} s, south {cpu(self.south):.1f} s, "
            f"the sites {cpu(*self.sites):.1f} s, the benchmark {time.process_time():.1f} s"
        )

    def wait_for_problems(self, wanted):
        """Until the root lists just these nodes, each with its state and its kinds of problem."""

        def words(status):
            return [status["state"], *(problem["kind"] for problem in status["problems"])]

        def listed():
            nodes = self.root.json("node", "list", "--problems")
            return {node["name"]: words(node["status"]) for node in nodes}

        def pause():
            time.sleep(0.5)  # The list competes with what it waits for.

        wait_for(
            lambda: listed() == wanted or pause(),
            lambda: self.root.run("node", "list", "--problems").stdout,
            LONG_WAIT,
        )


def wait_for_arrival(arrivals, labels):
    """Returns when the last of them first came."""

    def complaint():
        missing = arrivals.missing(labels)
        return f"{len(missing):,} ACKNOWLEDGED EVENTS, WHICH ARE MISSING, such as {missing[:20]}"

    wait_for(lambda: not arrivals.missing(labels), complaint, LONG_WAIT)
    return max(arrivals.first[label][1] for label in labels)


def destroy_north(fleet, load, arrivals):
    """Returns when, and the labels of acknowledged events that it had not passed on."""
    north = fleet.north
    fleet.wire.cut()
    held = load.fresh(fleet.orphans)
    places = {
        site.name: load.acknowledged[site.name].index(label)
        for site, label in zip(fleet.orphans, held)
    }

    def holds_all():
        received = {link["name"]: link["crossed"]["received"] for link in north.status()["links"]}
        return all(received[name] > place for name, place in places.items())

    wait_for(holds_all, "north to hold events of all its sites", LONG_WAIT)
    queued = north.link()["queued"]
    north.kill()
    destroyed = time.monotonic()
    shutil.rmtree(north.folder)
    assert arrivals.missing(held) == held, "north has passed on what it was to hold"
    return destroyed, held, queued


def survey(root, when):
    """Prints the start of each answer, and returns the rows of a table."""
    asks = {words: lambda words=words: root.run(*words.split()).stdout for words in COMMANDS}
    asks["/metrics"] = lambda: root.request("GET", "/metrics", expect=200).body.decode()
    rows = []
    for name, ask in asks.items():
        start = time.monotonic()
        answer = ask()
        milliseconds, lines = (time.monotonic() - start) * 1000, answer.splitlines()
        if name in COMMANDS:
            note("\n    ".join([f"{name}, {when}:", *lines[:40]]))
        cells = f"{milliseconds:,.0f}", f"{len(lines):,}", f"{len(answer) / 1000:,.1f}"
        rows.append(f"| `{name}` | {when} | {' | '.join(cells)} |")
    return rows


def describe_memory(fleet):
    def peak(*nodes):
        return processes.peak_megabytes(*(node.process.pid for node in nodes))

    together = processes.proportional_megabytes(*(node.process.pid for node in fleet.living()))
    return (
        f"Peak memory: the root {peak(fleet.root):.0f} MB, the other region {peak(fleet.south):.0f} "
        f"MB, and a site {peak(*fleet.sites) / len(fleet.sites):.0f} MB on average. All the nodes "
        f"now take {together:,.0f} MB, with shared pages counted once."
    )


def report(options):
    with contextlib.ExitStack() as stack:
        fleet = stack.enter_context(Fleet(stack.enter_context(servers.scratch(options))))
        arrivals = stack.enter_context(contextlib.closing(Arrivals()))
        fleet.start_regions()
        root = fleet.root
        sensor = root.create_principal("sensor")
        root.create_topic("auth", publishers="sensor")
        root.subscribe("auth//.", arrivals, format="ndjson")

        start = time.monotonic()
        fleet.start_sites(options.sites)
        joining = time.monotonic() - start
        fleet.note(f"all have joined, in {joining:.0f} s")
        fleet.wait_for_problems({})
        fleet.note("the root lists no problem")

        with Load(fleet.sites, sensor) as load:
            wait_for_arrival(arrivals, load.fresh(fleet.sites))
            rows = survey(root, "before")
            destroyed, held, queued = destroy_north(fleet, load, arrivals)
            fleet.note(f"north is destroyed, with {queued:,} events")
            flowing = wait_for_arrival(arrivals, held + load.fresh(fleet.sites)) - destroyed
            fleet.note(f"all flow again, after {flowing:.1f} s")
            fallbacks = {site.name: ["connected", "fallback"] for site in fleet.orphans}
            fleet.wait_for_problems({"north": ["disconnected"] * 2, **fallbacks})
            rows += survey(root, "after")
        labels = load.labels()
        wait_for_arrival(arrivals, labels)
        assert not arrivals.renamed, f"repeated under other ids: {arrivals.renamed[:20]}"
        memory = describe_memory(fleet)

    print(
        f"{options.sites} sites joined in {joining:.0f} s. The region of {len(fleet.orphans)} was "
        f"destroyed with {queued:,} events that it had not passed on. All sites flowed again after "
        f"{flowing:.1f} s (target: 30 s). All {len(labels):,} acknowledged events arrived, and "
        f"{arrivals.repeated:,} came twice.\n{memory}\n"
    )
    print("| At the root | The loss | ms | Lines | KB |", "|---|---|--:|--:|--:|", *rows, sep="\n")
