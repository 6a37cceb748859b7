"""Sidelight: explained second reads for CT colonography and prostatectomy outcomes."""

__version__ = "0.1.0"
