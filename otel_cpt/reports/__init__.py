"""Results assembled from a ledger, as documents that the CLI, the web page and the API share."""
