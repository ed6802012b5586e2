# clang, with its sanitizers and libFuzzer, for scripts/sanitize and scripts/fuzz.
channels:
  - conda-forge
dependencies:
  - clang=22.1
  - compiler-rt=22.1
  - lld=22.1
  - llvm-tools=22.1  # The symbolizer.
