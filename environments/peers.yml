# The references and rivals that tests and benchmarks run beside ingot. The product uses none.
channels:
  - conda-forge
dependencies:
  - python=3.12
  - pytorch-cpu=2.13
  - curl  # For the examples of the docs.
  - pip
  - pip:
      - cohere==7.4.*
      - iree-base-compiler==3.14.*
      - iree-base-runtime==3.14.*
      - langchain-core==1.9.*
      - nncf==3.4.*
      - onnx==1.22.*
      - onnxruntime==1.32.*
      - onnxscript==0.7.*
      - openai==3.77.*
      - openvino==2026.5.*
      - pillow==13.*
      - pytest==9.2.*
      - ray[data]==2.61.*
      - sentence-transformers==6.3.*
      - seqeval==1.2.*
      - tokenizers==0.23.*
      - transformers==5.27.*
      - tritonclient[http]==2.76.*
      - mypy==2.5.*
      - ruff==0.17.*
