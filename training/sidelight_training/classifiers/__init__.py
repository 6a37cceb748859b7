"""The estimators that scikit-learn lacks, and ONNX export."""
