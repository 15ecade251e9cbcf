-- The persistent tier. docs/reference/database-schema.md describes the columns.

CREATE TABLE sb_events_schema (version INTEGER NOT NULL);
INSERT INTO sb_events_schema VALUES (0);

CREATE TABLE sb_logs (
    id INTEGER PRIMARY KEY,
    topic INTEGER NOT NULL,
    dead_for INTEGER NOT NULL,
    priority INTEGER NOT NULL,
    first INTEGER NOT NULL DEFAULT 1,
    start INTEGER NOT NULL DEFAULT 0,
    dropped INTEGER NOT NULL DEFAULT 0
);
CREATE UNIQUE INDEX sb_logs_key ON sb_logs (topic, dead_for, priority) WHERE dropped = 0;

-- The blobs come last, so that the numbers can be read without them.
CREATE TABLE sb_events (
    log INTEGER NOT NULL,
    sequence INTEGER NOT NULL,
    incarnation INTEGER NOT NULL,
    time INTEGER NOT NULL,
    start INTEGER NOT NULL,
    size INTEGER NOT NULL,
    checksum INTEGER NOT NULL,
    header BLOB NOT NULL,
    payload BLOB NOT NULL,
    PRIMARY KEY (log, sequence)
);

CREATE TABLE sb_cursors (
    log INTEGER NOT NULL,
    reader INTEGER NOT NULL,
    next INTEGER NOT NULL,
    PRIMARY KEY (log, reader)
) WITHOUT ROWID;

CREATE TABLE sb_marks (
    log INTEGER NOT NULL,
    link INTEGER NOT NULL,
    stream INTEGER NOT NULL,
    next INTEGER NOT NULL,
    sequence INTEGER NOT NULL,
    PRIMARY KEY (log, link, stream)
) WITHOUT ROWID;

CREATE TABLE sb_receipts (
    number INTEGER PRIMARY KEY,
    receipt BLOB NOT NULL
);

-- For people. The offsets are those of a record, counted from 1.
CREATE VIEW sb_stored_events AS
SELECT l.topic, l.dead_for, l.priority, e.sequence,
       lower(printf('%s-%s-%s-%s-%s', hex(substr(e.header, 9, 4)), hex(substr(e.header, 13, 2)),
                    hex(substr(e.header, 15, 2)), hex(substr(e.header, 17, 2)),
                    hex(substr(e.header, 19, 6)))) AS id,
       strftime('%Y-%m-%dT%H:%M:%S', e.time / 1000000, 'unixepoch')
           || printf('.%06dZ', e.time % 1000000) AS time,
       CAST(substr(e.header, 60, instr(substr(e.header, 60), x'00') - 1) AS TEXT) AS path,
       CASE substr(e.header, 51, 1) WHEN x'00' THEN 'xml' WHEN x'01' THEN 'json' ELSE 'text' END
           AS type,
       e.payload
FROM sb_events e JOIN sb_logs l ON l.id = e.log
WHERE l.dropped = 0;
