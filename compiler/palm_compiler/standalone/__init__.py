"""Exports a whole pipeline as one ONNX file: one lowering for each step of the runtime."""
