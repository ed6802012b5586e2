set(tiles ${CMAKE_CURRENT_LIST_DIR}/tiles)
target_sources(kernels PRIVATE ${tiles}/tile.cc ${tiles}/portable.cc)
target_compile_options(kernels PRIVATE -O3)

if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  # Highway builds each kernel three times; the tiles tell the finer instruction sets apart.
  target_compile_definitions(kernels PRIVATE HWY_DISABLE_PCLMUL_AES
                             "HWY_DISABLED_TARGETS=(~(HWY_AVX3|HWY_AVX2|HWY_SSE2))")
  function(add_tiles file)
    target_sources(kernels PRIVATE ${tiles}/${file})
    set_source_files_properties(${tiles}/${file} PROPERTIES COMPILE_OPTIONS "${ARGN}")
  endfunction()
  add_tiles(avx2.cc -march=x86-64-v3)
  add_tiles(avx2_vnni.cc -march=x86-64-v3 -mavxvnni)
  add_tiles(avx512.cc -march=x86-64-v4)
  add_tiles(avx512_vnni.cc -march=x86-64-v4 -mavx512vnni)
endif()
