# A program for each file of targets/. Only the build with AddressSanitizer can link them.
file(GLOB shared *.cc)
add_library(fuzzing OBJECT EXCLUDE_FROM_ALL ${shared})
target_include_directories(fuzzing PUBLIC .)
target_link_libraries(fuzzing PUBLIC test_support ${LIBONNX})

file(GLOB targets targets/*.cc)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS targets)
foreach(source IN LISTS targets)
  cmake_path(GET source STEM name)
  add_executable(fuzz_${name} EXCLUDE_FROM_ALL ${source})
  target_link_libraries(fuzz_${name} PRIVATE fuzzing)
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
endforeach()
