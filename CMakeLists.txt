cmake_minimum_required(VERSION 3.28)
project(ingot VERSION 0.1.0 LANGUAGES CXX)

include(cmake/flags.cmake)
include(cmake/rooms.cmake)

find_package(absl REQUIRED)
find_package(CLI11 REQUIRED)
find_package(CURL REQUIRED)
find_package(fmt REQUIRED)
find_package(hwy REQUIRED)
find_package(indicators REQUIRED)
find_package(JPEG REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(OpenSSL REQUIRED)
find_package(PNG REQUIRED)
find_package(Protobuf CONFIG REQUIRED)
find_package(ONNX REQUIRED)
find_package(simdjson REQUIRED)
find_package(utf8proc REQUIRED)
find_package(WebP CONFIG REQUIRED)
find_library(LIBZIP zip REQUIRED)
find_library(PCRE2 pcre2-8 REQUIRED)
find_library(PROMETHEUS prometheus-cpp-core REQUIRED)
find_library(XXHASH xxhash REQUIRED)
find_path(ORT_HEADERS onnxruntime_ep_c_api.h PATH_SUFFIXES onnxruntime/core/session REQUIRED)

# One shared library serves the program, Python and the tests.
add_library(ingot SHARED)
target_include_directories(ingot PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                           $<INSTALL_INTERFACE:include>)
target_compile_features(ingot INTERFACE cxx_std_20)
target_link_options(ingot PRIVATE LINKER:-z,defs LINKER:--build-id LINKER:-Bsymbolic-functions
                    LINKER:--version-script,${PROJECT_SOURCE_DIR}/cmake/exports.map)
export(TARGETS ingot FILE ingot-targets.cmake)

set(EVERYWHERE fmt::fmt nlohmann_json::nlohmann_json absl::inlined_vector absl::function_ref
    absl::strings)
target_link_libraries(ingot PRIVATE ${EVERYWHERE})
add_library(all_rooms INTERFACE)
target_link_libraries(all_rooms INTERFACE ingot ${EVERYWHERE})

add_room(base USES ${EVERYWHERE} LINKS ${XXHASH})
add_room(kernels USES base LINKS hwy::hwy)
add_room(graph USES base)
add_room(ops USES graph kernels LINKS utf8proc::utf8proc ${PCRE2})
add_room(runtime USES ops)
set(LIBONNX ONNX::onnx ONNX::onnx_proto protobuf::libprotobuf)
add_room(onnx USES graph LINKS ${LIBONNX} ${XXHASH})
add_room(mlir USES onnx LINKS ${LIBONNX})
add_room(passes USES ops onnx)
add_room(compile USES passes runtime LINKS ${XXHASH})
add_room(models USES ops)
add_room(hub USES base LINKS CURL::libcurl OpenSSL::Crypto indicators::indicators)
add_room(text USES base LINKS simdjson::simdjson utf8proc::utf8proc ${PCRE2})
add_room(image USES kernels LINKS JPEG::JPEG PNG::PNG WebP::webpdemux)
add_room(tables USES graph text LINKS simdjson::simdjson utf8proc::utf8proc ${LIBZIP})
add_room(tasks USES compile hub image models onnx text LINKS utf8proc::utf8proc)
add_room(serve USES tasks LINKS ${PROMETHEUS} simdjson::simdjson OpenSSL::Crypto)
add_room(c_api USES tasks)
add_room(toolchain USES tasks mlir tables LINKS ${LIBONNX} ${XXHASH} OpenSSL::Crypto
         ${CMAKE_DL_LIBS})
add_room(plugin USES compile mlir LINKS ${LIBONNX})

target_include_directories(plugin SYSTEM PRIVATE ${ORT_HEADERS})
target_compile_definitions(base PUBLIC INGOT_VERSION="${PROJECT_VERSION}")
# ONNX's integer arithmetic wraps around.
target_compile_options(ops PRIVATE -fwrapv $<$<CXX_COMPILER_ID:GNU>:-fvect-cost-model=dynamic>)
# Nearly all of a module is hex digits.
set_source_files_properties(src/mlir/text_stream.cc PROPERTIES COMPILE_OPTIONS -O3)
include(src/kernels/kernels.cmake)
include(src/serve/serve.cmake)

file(GLOB program_sources apps/cli/*.cc)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS apps/cli)
add_executable(program ${program_sources})
set_target_properties(program PROPERTIES OUTPUT_NAME ingot)
target_link_libraries(program PRIVATE all_rooms CLI11::CLI11)
target_compile_definitions(program PRIVATE INGOT_VERSION="${PROJECT_VERSION}")

# ONNX Runtime may unload this, but protobuf cannot be loaded twice, so it stays.
add_library(ingot_onnxruntime MODULE apps/plugin/entry.cc)
target_include_directories(ingot_onnxruntime SYSTEM PRIVATE ${ORT_HEADERS})
target_link_libraries(ingot_onnxruntime PRIVATE all_rooms)
target_link_options(ingot_onnxruntime PRIVATE LINKER:-z,defs LINKER:-z,nodelete
                    LINKER:--version-script,${PROJECT_SOURCE_DIR}/apps/plugin/exports.map)

include(cmake/sanitizers.cmake)
include(cmake/install.cmake)

enable_testing()
add_subdirectory(tests)
