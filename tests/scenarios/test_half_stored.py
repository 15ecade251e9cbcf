"""A refusal never claims that nothing was stored, when a part was."""

import json
from concurrent.futures import ThreadPoolExecutor

from harness import wait_for


def test_a_tier_that_closes_under_a_publish_to_two_is_a_failed_write(
    make_node, postgres, make_subscriber
):
    url = postgres.create_database()
    node, plain = make_node(database=url), make_subscriber()
    node.create_topic("auth")
    node.subscribe("auth", plain)
    node.subscribe("auth", make_subscriber(), name="copies", tier="persistent")

    def wait_for_lock(which):
        query = f"SELECT 1 FROM pg_locks WHERE relation = 'sb_events'::regclass AND {which}"
        wait_for(lambda: postgres.sql(query, url), f"a lock with {which}")

    with ThreadPoolExecutor() as pool:
        pool.submit(postgres.sql, "BEGIN; LOCK sb_events; SELECT pg_sleep(60)", url)
        wait_for_lock("granted AND mode = 'AccessExclusiveLock'")
        pool.submit(node.publish, "auth", "keeps the tier busy", priority="high", expect=None)
        wait_for_lock("NOT granted AND mode = 'RowExclusiveLock'")
        reply = pool.submit(node.publish, "auth", "half", expect=503)
        wait_for(lambda: "half" in plain.texts, "the durable half")
        postgres.stop(crash=True)
    assert json.loads(reply.result().body)["cause"] == "storage-failed"
