"""Simulated studies with known polyps, for the demo and for commissioning."""
