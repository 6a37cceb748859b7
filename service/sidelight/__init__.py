"""Sidelight: explained second reads for CT colonography and prostatectomy outcomes."""

import os

__version__ = "0.1.0"

# ONNX Runtime reports to its maker unless this is set before it is imported (its Privacy.md).
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
