"""Clinical record to recurrence risk, and the published scores."""
