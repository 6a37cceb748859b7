"""The worklist and the study page, and the same data as JSON."""
