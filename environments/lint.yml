# The linters of the C++ code.
channels:
  - conda-forge
dependencies:
  - clang-tools=22.1
  - clang=22.1
