"""The controller itself: the ledger, and running what is in it."""
