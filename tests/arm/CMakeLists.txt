# The kernels and their tests alone, for a cross-compiler. They need only other libraries' headers.
cmake_minimum_required(VERSION 3.28)
project(ingot_kernels LANGUAGES C CXX)

set(root ${PROJECT_SOURCE_DIR}/../..)
add_subdirectory(${GOOGLETEST} googletest EXCLUDE_FROM_ALL SYSTEM)
include(${root}/cmake/flags.cmake)
include_directories(${root}/src ${root}/include)
add_compile_options(-idirafter ${HEADERS})
add_compile_definitions(FMT_HEADER_ONLY)

file(GLOB sources CONFIGURE_DEPENDS ${root}/src/kernels/*.cc)
foreach(name buffer compute environment error threads)
  list(APPEND sources ${root}/src/base/${name}.cc)
endforeach()
add_library(kernels STATIC ${sources} cpu_count.cc)
include(${root}/src/kernels/kernels.cmake)

file(GLOB tests CONFIGURE_DEPENDS ${root}/tests/kernels/*.cc)
add_executable(kernels_tests ${tests})
target_compile_options(kernels_tests PRIVATE -O1)
target_link_options(kernels_tests PRIVATE -static)
target_link_libraries(kernels_tests PRIVATE kernels gtest_main)
