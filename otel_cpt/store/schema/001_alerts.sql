-- What the scheduled job writes. Times are UTC.

-- One row for each episode. See otel_cpt/alerting/alert.py.
CREATE TABLE alerts (
    id VARCHAR NOT NULL,
    kind VARCHAR NOT NULL,
    state VARCHAR NOT NULL,  -- pending, firing or resolved
    started_at TIMESTAMP NOT NULL, updated_at TIMESTAMP NOT NULL,
    task_type VARCHAR, config VARCHAR, environment VARCHAR,
    fired_at TIMESTAMP, resolved_at TIMESTAMP, resolution VARCHAR, acknowledged_at TIMESTAMP,
    summary VARCHAR NOT NULL, cause VARCHAR NOT NULL,
    baseline DOUBLE, value DOUBLE, extra_usd_per_day DOUBLE,
    parts VARCHAR NOT NULL,  -- a JSON object
    largest_part VARCHAR,
    example_traces VARCHAR[] NOT NULL,
    price_version VARCHAR
);

-- One row for each stratum and UTC hour, and for each stratum and UTC day: filter on `period`.
-- Counts and sums add up across rows, so CPT over any range is sum(costed_cost) / sum(costed_passed).
-- Percentiles do not add up.
CREATE TABLE windows (
    period VARCHAR NOT NULL, -- hour or day
    window_start TIMESTAMP NOT NULL, window_end TIMESTAMP NOT NULL,
    environment VARCHAR, task_type VARCHAR, config VARCHAR,
    attempts BIGINT, passed BIGINT, failed BIGINT, unverified BIGINT, uncosted BIGINT,
    agent_cost DOUBLE, judge_cost DOUBLE,
    costed_cost DOUBLE, costed_passed DOUBLE,
    cpt DOUBLE, cpt_p90 DOUBLE, attempt_cost_p90 DOUBLE,
    provisional BOOLEAN NOT NULL, -- too young for its attempts to have ended and their verdicts to have arrived
    price_version VARCHAR NOT NULL
);
