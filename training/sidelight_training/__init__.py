"""What engineers run offline to train and validate Sidelight's models."""

import sidelight  # noqa: F401  It turns ONNX Runtime's telemetry off, before anything imports that.
