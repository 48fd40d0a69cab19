-- Messages that a hook has yet to accept. A hook appears by name only: its address and secret stay out.
CREATE TABLE outbox (
    position BIGINT NOT NULL,
    id VARCHAR NOT NULL,     -- the same on every try, so that a receiver can drop repeats
    hook VARCHAR NOT NULL,
    alert_id VARCHAR NOT NULL,
    alert VARCHAR NOT NULL,  -- JSON, as it was at the change of state
    queued_at TIMESTAMP NOT NULL,
    tries INTEGER NOT NULL,
    next_try_at TIMESTAMP NOT NULL,
    last_error VARCHAR
);
