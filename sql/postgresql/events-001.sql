-- The persistent tier. docs/reference/database-schema.md describes the columns.

CREATE TABLE sb_events_schema (version bigint NOT NULL);
INSERT INTO sb_events_schema VALUES (0);

CREATE TABLE sb_logs (
    id bigint PRIMARY KEY,
    topic bigint NOT NULL,
    dead_for bigint NOT NULL,
    priority bigint NOT NULL,
    first bigint NOT NULL DEFAULT 1,
    start bigint NOT NULL DEFAULT 0,
    dropped bigint NOT NULL DEFAULT 0
);
CREATE UNIQUE INDEX sb_logs_key ON sb_logs (topic, dead_for, priority) WHERE dropped = 0;

-- No foreign key: it would cost a look-up for every event.
CREATE TABLE sb_events (
    log bigint NOT NULL,
    sequence bigint NOT NULL,
    incarnation bigint NOT NULL,
    time bigint NOT NULL,
    start bigint NOT NULL,
    size bigint NOT NULL,
    checksum bigint NOT NULL,
    header bytea NOT NULL,
    payload bytea NOT NULL,
    PRIMARY KEY (log, sequence)
);

-- Compressing a large payload would delay its acknowledgement.
ALTER TABLE sb_events ALTER payload SET STORAGE EXTERNAL;

-- Rows are left room to be updated within their page.
CREATE TABLE sb_cursors (
    log bigint NOT NULL,
    reader bigint NOT NULL,
    next bigint NOT NULL,
    PRIMARY KEY (log, reader)
) WITH (fillfactor = 50);

CREATE TABLE sb_marks (
    log bigint NOT NULL,
    link bigint NOT NULL,
    stream bigint NOT NULL,
    next bigint NOT NULL,
    sequence bigint NOT NULL,
    PRIMARY KEY (log, link, stream)
) WITH (fillfactor = 50);

CREATE TABLE sb_receipts (
    number bigint PRIMARY KEY,
    receipt bytea NOT NULL
);

-- For people. The offsets are those of a record, counted from 1.
CREATE VIEW sb_stored_events AS
SELECT l.topic, l.dead_for, l.priority, e.sequence,
       encode(substr(e.header, 9, 16), 'hex')::uuid AS id,
       timestamptz 'epoch' + e.time * interval '1 microsecond' AS time,
       convert_from(substr(e.header, 60, position('\x00'::bytea IN substr(e.header, 60)) - 1),
                    'UTF8') AS path,
       (ARRAY['xml', 'json', 'text'])[get_byte(e.header, 50) + 1] AS type,
       e.payload
FROM sb_events e JOIN sb_logs l ON l.id = e.log
WHERE l.dropped = 0;
