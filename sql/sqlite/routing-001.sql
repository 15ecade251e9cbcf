-- The routing table, or the local copy of it. docs/reference/database-schema.md describes the columns.

CREATE TABLE sb_routing_schema (version INTEGER NOT NULL);
INSERT INTO sb_routing_schema VALUES (0);

CREATE TABLE sb_node (
    epoch INTEGER NOT NULL,
    backend TEXT NOT NULL
);

CREATE TABLE sb_entities (
    id INTEGER PRIMARY KEY,
    kind TEXT NOT NULL,
    name TEXT NOT NULL,
    epoch INTEGER NOT NULL,
    counter INTEGER NOT NULL,
    deleted INTEGER NOT NULL,
    body TEXT NOT NULL
);

-- Pauses, rates and replays belong to this node alone, so PostgreSQL has no such table.
CREATE TABLE sb_controls (
    subscription INTEGER PRIMARY KEY,
    paused INTEGER NOT NULL DEFAULT 0,
    rate INTEGER NOT NULL DEFAULT 0,
    since INTEGER NOT NULL DEFAULT 0
);

-- So do the lifetimes of WS-Notification's subscriptions, pull points and registrations.
CREATE TABLE sb_leases (
    id INTEGER PRIMARY KEY,
    kind INTEGER NOT NULL,
    owner INTEGER NOT NULL,
    expires INTEGER NOT NULL
);
