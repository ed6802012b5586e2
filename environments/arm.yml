# What scripts/test-arm needs beside the toolchain.
channels:
  - conda-forge
dependencies:
  - gxx_impl_linux-aarch64=15
  - sysroot_linux-aarch64=2.28
  - qemu-execve-aarch64=10
