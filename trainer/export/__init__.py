"""Fitted steps as a float64 ONNX graph."""
