"""What the command `conform emulate` changes in PyTorch, Triton and pytest. sitecustomize.py loads each part."""
