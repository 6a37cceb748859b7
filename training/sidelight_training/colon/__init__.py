"""Candidate tables from real, implanted and simulated colons."""
