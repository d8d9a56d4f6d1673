"""Runs trials: the session, the schedule, the ledger and the executors."""
