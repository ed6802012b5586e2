set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")

add_compile_options(
  -Wall -Wextra -Wno-missing-field-initializers -Werror
  # GCC raises this one, wrongly, inside absl::InlinedVector.
  -Wno-maybe-uninitialized
  # A result must not depend on where the compiler chose to fuse a multiply and an add.
  -ffp-contract=off
  -fno-math-errno -fno-semantic-interposition)
if(INGOT_SANITIZER STREQUAL address)
  # GCC adds these by itself, and clang does not.
  add_link_options(-L${CMAKE_PREFIX_PATH}/lib LINKER:-rpath,${CMAKE_PREFIX_PATH}/lib)
else()
  # Each binary carries its own C++ runtime, so that it runs on systems older than the compiler.
  add_link_options(-static-libstdc++ LINKER:--exclude-libs,ALL LINKER:--as-needed
                   $<$<CONFIG:Release>:LINKER:--strip-debug>)
endif()
