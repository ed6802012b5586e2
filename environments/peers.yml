# The references and rivals that tests and benchmarks run beside ingot. The product uses none.
channels:
  - conda-forge
dependencies:
  - python=3.12
  - pytorch-cpu=2.13
  - pip
  - pip:
      - nncf==3.4.*
      - onnx==1.22.*
      - onnxruntime==1.32.*
      - onnxscript==0.7.*
      - openvino==2026.5.*
      - pytest==9.2.*
      - sentence-transformers==6.3.*
      - tokenizers==0.23.*
      - transformers==5.27.*
      - mypy==2.5.*
      - ruff==0.17.*
