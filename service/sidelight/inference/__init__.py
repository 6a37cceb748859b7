"""Model bundles, ONNX Runtime and explanations."""
