"""A study's life: received, analysed, delivered, purged."""
