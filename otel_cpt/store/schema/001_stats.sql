-- What raters made of audited passes. A rater's latest rating of an attempt stands.
-- Ratings give the leak rate; they never change a verdict.
CREATE TABLE audit_ratings (
    attempt_id UBIGINT NOT NULL,
    rater VARCHAR NOT NULL,
    accepted BOOLEAN NOT NULL,
    rated_at TIMESTAMP NOT NULL
);
