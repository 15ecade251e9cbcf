-- The key with which every process of the node signs manifests. It has one row.

CREATE TABLE sb_signing_key (
    id bigint PRIMARY KEY,
    pem text NOT NULL
);

-- The progress of each subscription's latest replay. Any other node has it in routing.db.
CREATE TABLE sb_replays (
    subscription bigint PRIMARY KEY,
    since bigint NOT NULL,
    until bigint NOT NULL,
    started bigint NOT NULL,
    is_local bigint NOT NULL,
    state bigint NOT NULL,
    dropped bigint NOT NULL,
    ends bytea NOT NULL
);

CREATE TABLE sb_replay_nodes (
    subscription bigint NOT NULL,
    node text NOT NULL,
    after_time bigint NOT NULL,
    after_id bytea NOT NULL,
    events bigint NOT NULL,
    is_done bigint NOT NULL,
    missing text NOT NULL,
    PRIMARY KEY (subscription, node)
);

CREATE TABLE sb_replay_seen (
    subscription bigint NOT NULL,
    origin text NOT NULL,
    first_time bigint NOT NULL,
    last_time bigint NOT NULL,
    ids bytea NOT NULL
);
-- It has no key, and a server that publishes all tables must still be able to delete from it.
ALTER TABLE sb_replay_seen REPLICA IDENTITY FULL;
CREATE INDEX sb_replay_seen_by_time ON sb_replay_seen (subscription, origin, last_time, first_time);
