"""Volume to lumen, candidates, features and findings."""
