"""The use cases: what can be asked of the ledger and added to it."""
