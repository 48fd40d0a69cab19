-- What a store that follows a lake knows of it. See otel_cpt/cluster/catalogue.py.

-- The files that its figures come from. A segment is what one worker wrote in one round.
CREATE TABLE lake_files (path VARCHAR NOT NULL, rows BIGINT NOT NULL, segment BIGINT NOT NULL);

-- Which segments hold a unit or a task, and the batch that last wrote the store's rows of it.
CREATE TABLE lake_keys (key UBIGINT NOT NULL, segment BIGINT, batch INTEGER NOT NULL);

-- Which segments hold a resource's metric series, and up to what time.
CREATE TABLE lake_series (unit UBIGINT, series UBIGINT, last_ns BIGINT, segment BIGINT);

-- The keys of the look-up under way.
CREATE TABLE lake_wanted (key UBIGINT, series UBIGINT, since BIGINT);

-- While everything is derived again: under what, and the rows that will replace the ledger's at the end.
CREATE TABLE lake_rework (rules VARCHAR NOT NULL, prices BLOB NOT NULL, sizes BIGINT[] NOT NULL);
CREATE TABLE next_cost_lines AS FROM cost_lines;
CREATE TABLE next_attempt_rows AS FROM attempt_rows;
