-- The routing table. docs/reference/database-schema.md describes the columns.

CREATE TABLE sb_routing_schema (version bigint NOT NULL);
INSERT INTO sb_routing_schema VALUES (0);

CREATE TABLE sb_node (
    epoch bigint NOT NULL,
    backend text NOT NULL
);

CREATE TABLE sb_entities (
    id bigint PRIMARY KEY,
    kind text NOT NULL,
    name text NOT NULL,
    epoch bigint NOT NULL,
    counter bigint NOT NULL,
    deleted bigint NOT NULL,
    body text NOT NULL
);
