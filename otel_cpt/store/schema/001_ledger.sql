-- Version 1 of the ledger. Times are UTC. NULL means unknown, never zero.
-- Tables have no indexes: rows are appended in `batch` order, and store/index.py knows which
-- batches hold a trace or a task, so DuckDB's zone maps skip the rest.
-- Ids are random and a trace's rows stand together. Naming their compression spares DuckDB trying the others.

CREATE TABLE settings (name VARCHAR NOT NULL, value VARCHAR NOT NULL);

-- The latest row is in force.
CREATE TABLE price_pins (
    pin INTEGER NOT NULL,
    pinned_at TIMESTAMP NOT NULL,
    version VARCHAR NOT NULL,
    sha256 VARCHAR NOT NULL,
    content BLOB NOT NULL
);

-- Facts, as sent. See otel_cpt/observations.py.
CREATE TABLE shapes (shape_number INTEGER NOT NULL, hash UBIGINT NOT NULL, description VARCHAR NOT NULL);

CREATE TABLE observations (
    batch INTEGER, unit UBIGINT USING COMPRESSION rle,
    trace_high UBIGINT USING COMPRESSION rle, trace_low UBIGINT USING COMPRESSION rle,
    span UBIGINT USING COMPRESSION uncompressed, parent UBIGINT USING COMPRESSION rle,
    start_ns BIGINT, end_ns BIGINT, shape_number INTEGER, texts VARCHAR[], numbers DOUBLE[]
);

CREATE TABLE metric_points AS FROM observations;

-- Names and counts of the attributes whose values were not kept.
CREATE TABLE attribute_keys (key VARCHAR NOT NULL, seen BIGINT NOT NULL);

-- The hours in which a service sent call spans (source 'span') or usage events ('log').
CREATE TABLE coverage (sender VARCHAR NOT NULL, hour BIGINT NOT NULL, source VARCHAR NOT NULL);

-- What many cost lines have in common.
CREATE TABLE profiles (
    profile INTEGER NOT NULL,
    hash UBIGINT NOT NULL,
    kind VARCHAR,            -- model, or a non-token cost: tool, compute, review, other
    source VARCHAR,          -- span, log or metric
    service VARCHAR,
    scope VARCHAR,
    environment VARCHAR,
    role VARCHAR,            -- agent, judge or simulator
    stage VARCHAR,
    agent VARCHAR,           -- the nearest enclosing agent's name
    agent_depth INTEGER,     -- 0 for the root agent, 1 for its sub-agents, and so on
    tool VARCHAR,            -- the enclosing tool's name
    after_tool VARCHAR,      -- the tool that finished last between the agent's previous call and this one
    billing VARCHAR,
    dims VARCHAR,            -- cpt.dim.* as a JSON object: dims->>'team'
    provider VARCHAR,        -- as sent
    model VARCHAR,           -- the response model, else the request model, as sent
    request_model VARCHAR,
    service_tier VARCHAR,    -- as served
    speed VARCHAR,
    region VARCHAR,
    effort VARCHAR,
    reported_by VARCHAR,     -- the authority of reported_cost_usd: provider, library, or stated by an import
    failed BOOLEAN,
    has_usage BOOLEAN,
    flags VARCHAR,           -- comma-separated: merged, partial_usage, streamed, attributes_dropped,
                             -- overwrites_caller, no_cache_detail, cache_writes_lost, tool_rounds_lost
    weight DOUBLE,           -- the adjusted count from tracestate; 1 when not sampled
    priced_provider VARCHAR,
    priced_model VARCHAR,    -- the price table's entry; NULL when none matches
    cost_source VARCHAR,     -- table or reported; NULL when cost_usd is
    assumptions VARCHAR      -- comma-separated names of the rates that had to be assumed
);

CREATE TABLE cost_lines (
    batch INTEGER, unit UBIGINT USING COMPRESSION rle, part UBIGINT USING COMPRESSION rle, profile INTEGER,
    counted BOOLEAN,         -- false for metrics that repeat traffic known from spans or logs
    trace_high UBIGINT USING COMPRESSION rle, trace_low UBIGINT USING COMPRESSION rle,
    span UBIGINT USING COMPRESSION uncompressed,
    started_at TIMESTAMP, ended_at TIMESTAMP,
    requests BIGINT,         -- 1 for a span or log; for metrics their count, if sent
    -- The five exclusive classes; 0 when has_usage is false.
    fresh_input BIGINT, cache_read BIGINT, cache_write BIGINT, reasoning BIGINT, visible_output BIGINT,
    cache_write_1h BIGINT,   -- part of cache_write; NULL when not sent
    details BIGINT[],        -- rarer counts, which the view `lines` names
    reported_cost_usd DECIMAL(18, 12),
    cost_usd DECIMAL(18, 12), -- NULL when unpriced, or without usage and without a reported cost
    -- These six sum to cost_usd when cost_source is 'table', and are NULL otherwise.
    fresh_input_usd DECIMAL(18, 12), cache_read_usd DECIMAL(18, 12), cache_write_usd DECIMAL(18, 12),
    reasoning_usd DECIMAL(18, 12), visible_output_usd DECIMAL(18, 12), fees_usd DECIMAL(18, 12)
);

-- What one trace contributes to one attempt; money in picodollars. See otel_cpt/processor/parts.py.
CREATE TABLE parts (
    batch INTEGER, unit UBIGINT, part UBIGINT, task_hash UBIGINT, trace_high UBIGINT, trace_low UBIGINT,
    environment VARCHAR, task_type VARCHAR, config VARCHAR, run_id VARCHAR, task_id VARCHAR,
    repeat VARCHAR, attempt VARCHAR,
    control VARCHAR, condition VARCHAR, retry_reason VARCHAR, billing VARCHAR,
    harness_version VARCHAR, prompt_version VARCHAR, verifier VARCHAR, dims VARCHAR,
    start_ns BIGINT, end_ns BIGINT, verdict_ns BIGINT, claim_ns BIGINT,
    works BOOLEAN, whole BOOLEAN, nested BOOLEAN, observer BOOLEAN, stranded BOOLEAN,
    passed BOOLEAN, claimed_pass BOOLEAN,
    rank TINYINT, weight DOUBLE, outcome_weight DOUBLE,
    review_minutes DOUBLE, acceptance_level DOUBLE, quality DOUBLE, value DOUBLE,
    agent_cost_usd BIGINT, judge_cost_usd BIGINT, simulator_cost_usd BIGINT,
    fresh_input_usd BIGINT, cache_read_usd BIGINT, cache_write_usd BIGINT,
    reasoning_usd BIGINT, visible_output_usd BIGINT,
    model_calls BIGINT, unpriced_calls BIGINT, calls_without_usage BIGINT,
    fresh_input BIGINT, cache_read BIGINT, cache_write BIGINT, reasoning BIGINT, visible_output BIGINT,
    known_costs BIGINT, unknown_costs BIGINT
);

CREATE TABLE index_entries (entry UBIGINT NOT NULL);

CREATE TABLE attempt_rows (
    batch INTEGER, task_hash UBIGINT, digest UBIGINT, parts UBIGINT[],
    held BOOLEAN,            -- a verdict or judge call that fits more than one config or type
    attempt_id UBIGINT,
    environment VARCHAR, task_type VARCHAR, config VARCHAR, run_id VARCHAR, task_id VARCHAR,
    repeat VARCHAR,          -- NULL when not sent
    attempt INTEGER,         -- cpt.attempt, else counted from 1 within the run, config, task and repeat
    started_at TIMESTAMP, ended_at TIMESTAMP,
    trace_id VARCHAR,        -- the first trace
    outcome VARCHAR,         -- pass, fail or unverified
    graded_by VARCHAR, verdict_at TIMESTAMP,
    self_outcome VARCHAR,    -- the agent's own claim
    costed BOOLEAN,
    control BOOLEAN,         -- a no-work control task, which stays out of CPT
    cost_usd DECIMAL(18, 12),       -- C; NULL when not costed
    agent_cost_usd DECIMAL(18, 12), -- the known part of C, also when not costed
    judge_cost_usd DECIMAL(18, 12), simulator_cost_usd DECIMAL(18, 12),
    chain_cost_usd DECIMAL(18, 12), -- on a costed pass: C plus the costed attempts since the last one
    -- The agent role's calls, tokens and money. Class costs and other_usd sum to agent_cost_usd.
    model_calls BIGINT, unpriced_calls BIGINT, calls_without_usage BIGINT,
    fresh_input BIGINT, cache_read BIGINT, cache_write BIGINT, reasoning BIGINT, visible_output BIGINT,
    fresh_input_usd DECIMAL(18, 12), cache_read_usd DECIMAL(18, 12), cache_write_usd DECIMAL(18, 12),
    reasoning_usd DECIMAL(18, 12), visible_output_usd DECIMAL(18, 12),
    other_usd DECIMAL(18, 12),      -- tool fees, reported costs and non-token costs
    weight DOUBLE,           -- how many attempts this one stands for in CPT, under trace sampling
    outcome_weight DOUBLE,   -- the same for success rates: 1 when the verdict came outside any trace
    acceptance_level DOUBLE, quality DOUBLE, review_minutes DOUBLE, value DOUBLE,
    condition VARCHAR, retry_reason VARCHAR, billing VARCHAR,
    harness_version VARCHAR, prompt_version VARCHAR, verifier VARCHAR,
    dims VARCHAR
);

CREATE VIEW attempts AS
SELECT * EXCLUDE (batch, task_hash, digest, parts, held) FROM attempt_rows WHERE NOT held;

CREATE VIEW held_verdicts AS
SELECT environment, task_type, config, run_id, task_id, repeat, started_at, trace_id, outcome, graded_by,
       judge_cost_usd, simulator_cost_usd
FROM attempt_rows WHERE held;

CREATE VIEW tasks AS
SELECT environment, task_type, config, run_id, task_id,
       count(*) AS attempts,
       count(*) FILTER (outcome = 'pass') AS passed,
       count(*) FILTER (outcome = 'fail') AS failed,
       count(*) FILTER (outcome = 'unverified') AS unverified,
       count(*) FILTER (NOT costed) AS uncosted,
       bool_or(outcome = 'pass') AS solved,
       sum(agent_cost_usd) AS agent_cost_usd, sum(judge_cost_usd) AS judge_cost_usd,
       sum(cost_usd) AS costed_cost, count(*) FILTER (costed AND outcome = 'pass') AS costed_passed,
       min(started_at) AS started_at, max(ended_at) AS ended_at
FROM attempts WHERE NOT control GROUP BY ALL;

-- Cost lines without their attempts: cheaper than `costs` when no task label is needed.
-- `part` is NULL for spend with no task.
CREATE VIEW lines AS
SELECT l.* EXCLUDE (batch, unit, trace_high, trace_low, span),
       -- NULL when not sent. Modal tokens are part of the classes, and modal input includes its cache reads.
       details[1] AS audio_input, details[2] AS audio_cache_read, details[3] AS audio_output,
       details[4] AS image_input, details[5] AS image_cache_read, details[6] AS image_output,
       details[7] AS web_searches, details[8] AS file_searches,
       p.* EXCLUDE (profile, hash),
       CASE WHEN trace_high <> 0 OR trace_low <> 0
            THEN printf('%016x%016x', trace_high, trace_low) END AS trace_id,
       CASE WHEN source = 'span' THEN printf('%016x', span) END AS span_id
FROM cost_lines l JOIN profiles p USING (profile);

CREATE VIEW attributed_lines AS
SELECT a.attempt_id, a.task_type, a.config, a.run_id, a.task_id, a.repeat, a.attempt, a.outcome,
       a.started_at AS attempt_started_at, l.part IS NOT NULL AS attributed,
       l.* EXCLUDE (part, counted)
           REPLACE (CASE WHEN a.attempt_id IS NULL THEN l.environment ELSE a.environment END AS environment,
                    coalesce(l.dims, a.dims) AS dims)
FROM lines l
LEFT JOIN (SELECT unnest(parts) AS part, * FROM attempt_rows WHERE NOT held) a USING (part)
WHERE counted;

-- Every dollar, once: model calls and non-token costs.
CREATE VIEW costs AS SELECT * EXCLUDE (profile, details) FROM attributed_lines;

CREATE VIEW calls AS SELECT * EXCLUDE (kind) FROM costs WHERE kind = 'model';

-- All that token metrics measured, whether or not it is `counted` in `costs`.
CREATE VIEW metered AS SELECT * EXCLUDE (part, profile, details) FROM lines WHERE source = 'metric';
