"""Providers' bills, their reconciliation with the ledger, and exports for other tools."""
