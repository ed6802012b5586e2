# The extension module, for one Python. scripts/package builds it against a finished libingot.
cmake_minimum_required(VERSION 3.28)
project(ingot_python LANGUAGES CXX)

include(../../cmake/flags.cmake)
include(${INGOT_BUILD}/ingot-targets.cmake)

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind REQUIRED PATHS ${Python_SITELIB}/nanobind/cmake)

nanobind_add_module(_core NB_SUPPRESS_WARNINGS NOMINSIZE errors.cc model.cc module.cc session.cc)
target_sources(_core PRIVATE export.cc tokenizer.cc)
target_link_libraries(_core PRIVATE ingot)
