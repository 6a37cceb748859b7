"""The visual workbench for classifier engineering."""
