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
-- Counts and sums add up across rows, so CPT over any range is sum(costed_cost) / sum(costed_passed),
-- or its floor, sum(floor_cost) / sum(weighted_passed), if that is more.
-- Percentiles do not add up.
CREATE TABLE windows (
    period VARCHAR NOT NULL, -- hour or day
    window_start TIMESTAMP NOT NULL, window_end TIMESTAMP NOT NULL,
    environment VARCHAR, task_type VARCHAR, config VARCHAR,
    attempts BIGINT, passed BIGINT, failed BIGINT, unverified BIGINT, uncosted BIGINT,
    agent_cost DOUBLE, judge_cost DOUBLE,
    -- These five are weighted for trace sampling.
    costed_cost DOUBLE, costed_passed DOUBLE, floor_cost DOUBLE, weighted_passed DOUBLE, weighted_attempts DOUBLE,
    cpt DOUBLE, cpt_p90 DOUBLE, attempt_cost_p90 DOUBLE,
    verdict_delay_s DOUBLE,  -- within which 99% of its verdicts came
    provisional BOOLEAN NOT NULL, -- too young for its attempts to have ended and their verdicts to have arrived
    price_version VARCHAR NOT NULL
);

-- Changes of state made by a command that had no hooks, kept for a `serve` or `drift` that has.
CREATE TABLE untold (position BIGINT NOT NULL, kept_at TIMESTAMP NOT NULL, alert VARCHAR NOT NULL);

-- What detection knows of each config.
CREATE TABLE strata (
    environment VARCHAR, task_type VARCHAR, config VARCHAR,
    status VARCHAR NOT NULL, -- warming_up, watching or retired
    attempts BIGINT NOT NULL, last_seen TIMESTAMP NOT NULL,
    baseline_since TIMESTAMP, baseline_until TIMESTAMP, pinned BOOLEAN NOT NULL,
    changed_at TIMESTAMP NOT NULL -- when its task type last had new data
);

-- People's decisions. See Rebaseline in otel_cpt/analysis/drift/monitor.py.
CREATE TABLE rebaselines (
    decided_at TIMESTAMP NOT NULL, environment VARCHAR, task_type VARCHAR NOT NULL, config VARCHAR,
    since TIMESTAMP NOT NULL, until TIMESTAMP
);

-- Saved states of detection, from which it resumes. They can be deleted: all of history is then read again.
CREATE TABLE drift_checkpoints (
    environment VARCHAR, task_type VARCHAR,
    cursor BIGINT NOT NULL, horizon BIGINT NOT NULL, basis VARCHAR NOT NULL, state VARCHAR NOT NULL
);

-- How far each part of the job has got.
CREATE TABLE job_marks (job VARCHAR NOT NULL, batch INTEGER NOT NULL, basis VARCHAR NOT NULL, ran_at TIMESTAMP NOT NULL);
