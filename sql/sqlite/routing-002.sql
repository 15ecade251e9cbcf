-- The first release would misread what a node may now store, such as deferred
-- events and entities that require a capability, and this version makes it refuse the data.

-- The progress of each subscription's latest replay, which belongs to this node alone.
CREATE TABLE sb_replays (
    subscription INTEGER PRIMARY KEY,
    since INTEGER NOT NULL,
    until INTEGER NOT NULL,
    started INTEGER NOT NULL,
    is_local INTEGER NOT NULL,
    state INTEGER NOT NULL,
    dropped INTEGER NOT NULL,
    ends BLOB NOT NULL
);

CREATE TABLE sb_replay_nodes (
    subscription INTEGER NOT NULL,
    node TEXT NOT NULL,
    after_time INTEGER NOT NULL,
    after_id BLOB NOT NULL,
    events INTEGER NOT NULL,
    is_done INTEGER NOT NULL,
    missing TEXT NOT NULL,
    PRIMARY KEY (subscription, node)
);

CREATE TABLE sb_replay_seen (
    subscription INTEGER NOT NULL,
    origin TEXT NOT NULL,
    first_time INTEGER NOT NULL,
    last_time INTEGER NOT NULL,
    ids BLOB NOT NULL
);
CREATE INDEX sb_replay_seen_by_time ON sb_replay_seen (subscription, origin, last_time, first_time);
