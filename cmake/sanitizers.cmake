# INGOT_SANITIZER is "address" or "thread". scripts/lib/setup.sh configures both.

# clang, with AddressSanitizer and UBSan, and the counters that guide libFuzzer.
if(INGOT_SANITIZER STREQUAL address)
  # Abseil's tables must keep the layout that they have in protobuf's library.
  set(checks -O1 -gline-tables-only -w -fsanitize=address,undefined -fno-sanitize-recover=all
      -D_GLIBCXX_ASSERTIONS -DNDEBUG_SANITIZER)
  get_directory_property(rooms ROOMS)
  # No C++ test and no fuzzer reaches these, apart from the one file.
  foreach(room c_api toolchain)
    list(REMOVE_ITEM rooms ${room})
    target_compile_options(${room} PRIVATE -O0 -w)
  endforeach()
  set_source_files_properties(src/toolchain/config.cc
                              PROPERTIES COMPILE_OPTIONS "${checks};-fsanitize=fuzzer-no-link")
  foreach(room IN LISTS rooms)
    target_compile_options(${room} PRIVATE ${checks})
    get_target_property(links ${room} LINK_LIBRARIES)
    if(NOT protobuf::libprotobuf IN_LIST links)
      target_compile_options(${room} PRIVATE -UNDEBUG)  # Checks the indices of a shape, too.
    endif()
    if(NOT room STREQUAL kernels)
      target_compile_options(${room} PRIVATE -fsanitize=fuzzer-no-link)
    endif()
  endforeach()
  target_compile_options(all_rooms INTERFACE ${checks})
  target_link_options(ingot PRIVATE LINKER:-z,undefs)
  target_link_options(ingot_onnxruntime PRIVATE LINKER:-z,undefs)
  set(SANITIZER_RUNTIME -fsanitize=address,undefined)
endif()

# GCC, in the rooms that share state between threads. The others are those of the release build.
if(INGOT_SANITIZER STREQUAL thread)
  foreach(room base runtime serve plugin)
    target_compile_options(${room} PRIVATE -O1 -g1 -fsanitize=thread -Wno-error -Wno-tsan)
  endforeach()
  # These hold protobuf's messages, whose layout ThreadSanitizer changes.
  set_source_files_properties(src/plugin/payload.cc src/plugin/provider.cc
                              PROPERTIES COMPILE_OPTIONS -fno-sanitize=thread)
  set(SANITIZER_RUNTIME -fsanitize=thread)
endif()

target_link_options(ingot PUBLIC ${SANITIZER_RUNTIME})
