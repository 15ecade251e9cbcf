"""The cases that give figures to the report. They run, and are listed, in this order."""

import dataclasses
from functools import partial

import events
import footprint
import forwarding
import latency
import search
import setups
import throughput
from ends import Work
from peers import kafka, nats, nginx, postgresql, rabbitmq, syslog_ng

NOTHING, DELIVERED, WRITTEN = "nothing", "delivered", "written, not synced"
SYNCED, COMMITTED = "synced", "committed"  # What the sender is promised.


@dataclasses.dataclass(frozen=True)
class Case:
    title: str  # It may name options, as in {children}.
    measure: object  # From the options to the figures of one run, by name.
    promise: str = SYNCED
    last: bool = False  # The disk is slow for a while after it.
    once: bool = False  # It takes long to prepare, so it repeats only its timing.


def http(title, setup=setups.alone, promise=SYNCED, events=100, **work):
    measure = partial(throughput.over_http, setup=setup, work=Work(events, **work))
    return Case(title, measure, promise)


def agent(title, scheme, request):
    """As the case `ndjson`, but through a listener of the setting `input`."""
    setup = partial(setups.for_input, scheme=scheme)
    return http(f"durable {title}, 100 a request", setup, request=request)


def calls(title, setup):
    return http(title, setup, DELIVERED, events=1, request=events.service_call)


def stored(title, setup):
    work = Work(100, request=events.ndjson)
    return Case(title, partial(throughput.into_store, setup=setup, work=work))


def syslog(title, setup, line=events.syslog_line):
    return Case(title, partial(throughput.over_syslog, setup=setup, line=line), NOTHING)


def pairs(title, setup):
    return syslog(title, setup, events.pairs_line)


def quorum(window):
    client = dict(setup=rabbitmq.broker, client="peers/rabbitmq", event=events.xml())
    measure = partial(throughput.through_broker, **client, window=window)
    return Case(f"RabbitMQ quorum queue, {window:,} unconfirmed", measure)


def jetstream(window):
    client = dict(setup=nats.jetstream, client="peers/nats", event=events.json_object())
    measure = partial(throughput.through_broker, **client, window=window)
    return Case(f"NATS JetStream on files, {window:,} unconfirmed", measure, WRITTEN)


def crowd(count):
    title = f"{count:,} topics and subscriptions, one of each busy"
    return http(title, partial(setups.crowded, count=count))


def backlog(title, share):
    return Case(title, partial(footprint.with_backlog, share=share), last=True)


CASES = {
    "ceiling": http("no server, 1 a request", setups.nothing, DELIVERED, events=1),
    "ceiling-batch": http("no server, 100 a request", setups.nothing, DELIVERED),
    "nginx": http("nginx as a proxy, 1 a request", nginx.proxy, DELIVERED, events=1),
    "nginx-cores": http(
        "the same, a worker for each core",
        partial(nginx.proxy, workers="auto"),
        DELIVERED,
        events=1,
    ),
    "nginx-calls": calls("nginx as a proxy, calls of 512 bytes", nginx.proxy),
    "nginx-calls-cores": calls(
        "the same, a worker for each core", partial(nginx.proxy, workers="auto")
    ),
    "calls": calls("service calls of 512 bytes", setups.for_calls),
    "calls-link": calls("the same across one link", partial(setups.for_calls, across_link=True)),
    "rabbitmq-64": quorum(64),
    "single": http("durable SOAP, 1 a request", events=1),
    "single-topics": http("1 a request, 100 busy topics", events=1, topics=100),
    "connections": http("1 a request, 10,000 connections", events=1, connections=10000),
    "rabbitmq-1000": quorum(1000),
    "syslog-ng-disk": syslog("syslog-ng, reliable disk buffer, bare text out", syslog_ng.on_disk),
    "syslog-ng-disk-two": syslog("the same, two workers", partial(syslog_ng.on_disk, workers=2)),
    "batch": http("durable SOAP, 100 a request"),
    "batch-topics": http("100 busy topics", topics=100),
    "batch-topics-tenth": http("10 busy topics", topics=10),
    "subscribers": http("10 subscribers; each delivery counts", subscribers=10),
    "crowd": crowd(10000),
    "crowd-tenth": crowd(1000),
    "tls": http("TLS from publishers and to the subscriber", tls=True),
    "xpath": http("an XPath filter", setups.filtered),
    "rules": http(f"{len(setups.RULES)} rules", setups.ruled),
    "small": http("events of 100 bytes", size=100),
    "large": http("events of 64 KB, 1 a request", events=1, size=64000),
    "link": http("across one link", setups.linked),
    "relay": http("across two links", setups.relayed),
    "children": http(
        "a root, with {children} busy children", partial(setups.with_children, share=1)
    ),
    "children-tenth": http(
        "a root, with a tenth of them", partial(setups.with_children, share=0.1)
    ),
    "nats": jetstream(6400),
    "ndjson": http("durable NDJSON, 100 a request", setups.ndjson, request=events.ndjson),
    "hec": agent("Splunk HEC", "hec", events.hec),
    "bulk": agent("_bulk", "bulk", events.bulk),
    "otlp": agent("OTLP in protobuf", "otlp", events.otlp_protobuf),
    "otlp-json": agent("OTLP in JSON", "otlp", events.otlp_json),
    "fields": http("NDJSON, with 7 fields an event", setups.ndjson, request=events.with_fields),
    "file": Case(
        "a followed file, durable, CloudEvents out",
        partial(throughput.from_file, setup=setups.for_files),
    ),
    "windows": Case("Windows events of 1 KB, 100 a request", forwarding.at_full_speed),
    "windows-machines": Case(
        "{machines:,} Windows machines, 5,000 events a second", forwarding.with_many_machines
    ),
    "librdkafka": Case("a bare librdkafka producer", kafka.bare, DELIVERED),
    "kafka": Case("a durable backlog to Kafka", kafka.from_node),
    "archive": stored("NDJSON, to an archive", setups.to_archive),
    "s3": stored("NDJSON, to MinIO", setups.to_minio),
    "syslog-ng-plain": syslog("syslog-ng in memory, bare text out", syslog_ng.plain),
    "syslog-ng": syslog("syslog-ng in memory, CloudEvents out", syslog_ng.in_memory),
    "syslog-ng-two": syslog("the same, two workers", partial(syslog_ng.in_memory, workers=2)),
    "syslog": syslog("transient syslog, CloudEvents out", setups.for_syslog),
    "syslog-ng-parse-mask": pairs(
        "syslog-ng in memory, parsing and masking", syslog_ng.parsing_and_masking
    ),
    "syslog-ng-parse-mask-two": pairs(
        "the same, two workers", partial(syslog_ng.parsing_and_masking, workers=2)
    ),
    "parse-mask": pairs("durable syslog, parsing and masking", setups.parsing_and_masking),
    "copy": Case(f"bare binary COPY, {postgresql.ROWS} rows a commit", postgresql.copy, COMMITTED),
    "postgresql": http("persistent on PostgreSQL", setups.on_postgresql, COMMITTED),
    "sqlite": http("persistent on SQLite", setups.on_sqlite, COMMITTED),
    "fdatasync": Case("one fdatasync", latency.of_fdatasync),
    "nginx-latency": Case(
        "a round trip through nginx", partial(latency.round_trip, setup=nginx.proxy)
    ),
    "latency": Case(
        "durable, publish to delivery", partial(latency.to_delivery, setup=setups.alone)
    ),
    "memory": Case("an idle node", footprint.when_idle),
    "search-sites": Case("a search over {children} sites", search.over_sites),
    "search-text": Case("a text search in {searched:,} MB", search.for_text, last=True, once=True),
    "search-minute": Case(
        "a minute out of a day of {searched:,} MB", search.for_minute, last=True, once=True
    ),
    "backlog": backlog("a backlog of {stored:,} MB", 1),
    "backlog-tenth": backlog("a tenth of that backlog", 0.1),
}
