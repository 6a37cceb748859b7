"""Cohorts, survival models and their validation."""
