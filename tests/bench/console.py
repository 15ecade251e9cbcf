"""The console on a large tree: real children that each hold every topic, and a real browser.

Three children are killed and then miss a change, so there is something to find. Each time runs from
the key or the click until the page has the answer.
"""

import contextlib
import statistics
import time

import servers
from harness import Node, wait_for
from harness.platform import call, text_in

DISK_LIMIT = "16MiB"
SITES, TOPICS, KILLED = 200, 1000, 3
POLLED = """import("./console/polling.js").then(({sites}) =>
    arguments[0]([...sites.values()].filter((site) => site.status).length))"""


def timed(act, until):
    start = time.monotonic()
    act()
    wait_for(until)
    return time.monotonic() - start


def join(stack, root, name, topics):
    """Unlike servers.child, it does not read the whole matrix to see the child settle."""
    folder = root.folder.parent
    token_file = folder / f"{name}.token"
    token_file.write_text(text_in(call(root, root.token, "AddNode", Name=name), "Token"))
    arguments = ["--parent", root.url, "--token-file", token_file, "--pin", ",".join(topics)]
    site = Node(folder / name, folder / "home", arguments, disk_limit=DISK_LIMIT)
    stack.callback(lambda: site.process and site.kill())
    return site.start()


def grow(stack, root):
    topics = [f"t{number:03}" for number in range(TOPICS)]
    for topic in topics:
        call(root, root.token, "CreateTopic", Name=topic)
    sites = [join(stack, root, f"site-{number:03}", topics) for number in range(SITES)]

    def is_held():
        return call(root, root.token, "GetMatrix", Limit=0).body.count(b"Held>%d<" % (TOPICS + 1))

    wait_for(lambda: is_held() == SITES, "every child to hold its topics and itself")
    for site in sites[-KILLED:]:
        site.kill()
    call(root, root.token, "SetTopic", Name="t500", Weight=2)
    wait_for(lambda: sum(not link["connected"] for link in root.status()["links"]) == KILLED)


def report(options):
    from harness.browser import Browser  # The other cases need no Selenium.

    with contextlib.ExitStack() as stack:
        folder = stack.enter_context(servers.scratch(options))
        root = stack.enter_context(servers.running(folder, "root", "1GiB"))
        grow(stack, root)
        browser = stack.enter_context(contextlib.closing(Browser(folder / "profile")))

        def starts_with(topic):
            script = "return scope.querySelector('.matrix tbody th')?.innerText"
            return lambda: browser.run(script) == f"topic {topic}"

        times = {
            "from loading the page until every site has been asked": timed(
                lambda: browser.sign_in(root, root.token),
                lambda: browser.driver.execute_async_script(POLLED) == 1 + SITES - KILLED,
            ),
            "opening the matrix": timed(lambda: browser.click("Matrix"), starts_with("t000")),
            "its next page, the median of five": statistics.median(
                timed(lambda: browser.click("Next"), starts_with(f"t{25 * page:03}"))
                for page in range(1, 6)
            ),
            "only stale": timed(lambda: browser.click("Only stale"), starts_with("t500")),
            "the root's own time for a page": timed(
                lambda: call(root, root.token, "GetMatrix", Limit=25), lambda: True
            ),
        }
    print(
        f"| The console, with {SITES} children that hold {TOPICS:,} topics | Seconds |\n|---|---|"
    )
    for name, seconds in times.items():
        print(f"| {name} | {seconds:.2f} |")
