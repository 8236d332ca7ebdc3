"""ONNX for each fitted part, and the passes that suit it to a target."""
