"""The models page and its JSON."""
