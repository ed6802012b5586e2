find_package(GTest REQUIRED)

add_library(test_support STATIC support/local_server.cc support/small_models.cc)
target_include_directories(test_support PUBLIC support)
target_link_libraries(test_support PUBLIC all_rooms PRIVATE ${LIBONNX})

function(add_test_program name)
  file(GLOB sources ${name}/*.cc)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${name})
  add_executable(${name}_tests ${sources})
  target_compile_options(${name}_tests PRIVATE -O1)
  target_link_libraries(${name}_tests PRIVATE test_support GTest::gtest_main)
endfunction()

add_test_program(unit)
add_test(NAME unit COMMAND unit_tests)

add_test_program(threads)
add_test(NAME threads COMMAND threads_tests)
if(INGOT_SANITIZER STREQUAL thread)
  target_compile_options(threads_tests PRIVATE -g1 -fsanitize=thread)
  set_source_files_properties(support/local_server.cc PROPERTIES COMPILE_OPTIONS -fsanitize=thread)
endif()

# A host that knows the plugin only as a file, as ONNX Runtime's users do.
find_library(ONNXRUNTIME onnxruntime REQUIRED)
add_executable(plugin_tests plugin/host_test.cc)
add_dependencies(plugin_tests ingot_onnxruntime)
target_include_directories(plugin_tests SYSTEM PRIVATE ${ORT_HEADERS})
target_compile_definitions(plugin_tests PRIVATE PLUGIN="$<TARGET_FILE:ingot_onnxruntime>")
target_link_libraries(plugin_tests PRIVATE ${ONNXRUNTIME} ${CMAKE_DL_LIBS} GTest::gtest_main)
target_compile_options(plugin_tests PRIVATE $<$<CXX_COMPILER_ID:Clang>:-w>)
target_link_options(plugin_tests PRIVATE ${SANITIZER_RUNTIME})
add_test(NAME plugin COMMAND plugin_tests)

# The instruction set is chosen once in a process, so each gets its own run.
add_test_program(kernels)
foreach(isa portable avx2 avx2-vnni avx512 avx512-vnni avx512-zen)
  add_test(NAME kernels-${isa} COMMAND kernels_tests)
  set_tests_properties(kernels-${isa} PROPERTIES ENVIRONMENT INGOT_ISA=${isa}
                       SKIP_REGULAR_EXPRESSION "this CPU does not run")
endforeach()

add_library(faults MODULE faults/faults.cc)
target_compile_options(faults PRIVATE -U_FORTIFY_SOURCE)

add_subdirectory(fuzz)
