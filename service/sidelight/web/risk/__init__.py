"""The urologist's pages and the risk API."""
