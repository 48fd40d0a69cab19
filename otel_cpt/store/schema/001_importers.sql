-- The time given to the undated rows of a table, so that importing it again gives the same.
CREATE TABLE undated_tables (digest UBIGINT NOT NULL, dated_at TIMESTAMP NOT NULL);
