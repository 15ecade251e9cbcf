-- What the processes of a node with --failover share. docs/guides/operations/failover.md describes the columns.

CREATE TABLE sb_failover_schema (version bigint NOT NULL);
INSERT INTO sb_failover_schema VALUES (0);

CREATE TABLE sb_failover (
    generation bigint NOT NULL,
    beat bigint NOT NULL,
    holder bigint NOT NULL,
    node text NOT NULL,
    url text NOT NULL
) WITH (fillfactor = 10);
INSERT INTO sb_failover VALUES (0, 0, 0, '', '');

-- Any other node has these two in routing.db.
CREATE TABLE sb_controls (
    subscription bigint PRIMARY KEY,
    paused bigint NOT NULL DEFAULT 0,
    rate bigint NOT NULL DEFAULT 0,
    since bigint NOT NULL DEFAULT 0
);

CREATE TABLE sb_leases (
    id bigint PRIMARY KEY,
    kind bigint NOT NULL,
    owner bigint NOT NULL,
    expires bigint NOT NULL
);
