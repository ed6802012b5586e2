# What scripts/package needs beside the toolchain. The script adds the Python that it is asked for.
channels:
  - conda-forge
dependencies:
  - auditwheel=6.6
  - nanobind=2.12
  - patchelf=0.19
  - wheel=0.48
