"""What runs on the workstation: torch models, teaching, training and ONNX export."""
