# Exports timm's models for `scripts/bench`. PyPI's torchvision does not load on the peers' PyTorch.
channels:
  - conda-forge
dependencies:
  - python=3.12
  - pytorch-cpu=2.10
  - timm=1.0
  - onnx=1.21
