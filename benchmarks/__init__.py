"""Timings of each feature beside a peer, as ratios from one run."""
