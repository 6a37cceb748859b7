"""Sealed split, LOPO, wrapper selection, metrics and the ledger."""
