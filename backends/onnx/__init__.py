"""The further ways to run ONNX models."""
