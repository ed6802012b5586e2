# The compiler and the libraries that ingot is built with. scripts/setup installs them.
channels:
  - conda-forge
dependencies:
  - gxx=15.3
  - sysroot_linux-64=2.28
  - cmake=4.4
  - ninja=1.13
  - ccache=4.14
  - cli11=2.7
  - fmt=12.2
  - indicators=2.3
  - libabseil=20260526
  - libcurl=8.23
  - libhwy=1.4
  - libonnx=1.22
  - libprotobuf=7.35
  - libutf8proc=2.11
  - nlohmann_json=3.12
  - openssl=3.6
  - pcre2=10.47
  - simdjson=4.6
  - xxhash=0.8
  - gtest=1.17
