"""One study from its files to its reports."""
