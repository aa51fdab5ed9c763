"""Checking a delivery. docs/deliveries.md describes it."""
