"""Finding regressions in a stream of attempts. Times are microseconds since 1970, in UTC."""
