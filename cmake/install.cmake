# The program, the library with its headers and CMake package, and the plugin. The libraries that
# they need go to a folder of their own, so that the build environment can be deleted.
include(CMakePackageConfigHelpers)

# Otherwise CMake pads the search path with empty entries, which mean the working folder.
set_target_properties(ingot ingot_onnxruntime program PROPERTIES BUILD_WITH_INSTALL_RPATH ON
                      INSTALL_RPATH ${PROJECT_BINARY_DIR})

install(TARGETS ingot EXPORT ingot RUNTIME_DEPENDENCY_SET needed LIBRARY DESTINATION lib)
install(TARGETS program ingot_onnxruntime RUNTIME_DEPENDENCY_SET needed
        RUNTIME DESTINATION bin LIBRARY DESTINATION lib)
install(RUNTIME_DEPENDENCY_SET needed DESTINATION lib/ingot DIRECTORIES ${CMAKE_PREFIX_PATH}/lib
        PRE_EXCLUDE_REGEXES "^(ld-linux|lib(c|m|dl|rt|pthread|resolv|gcc_s|stdc\\+\\+)\\.so)")
# The compiler adds its own environment to the search path.
install(CODE [[
  foreach(file bin/ingot lib/libingot.so lib/libingot_onnxruntime.so)
    file(RPATH_SET FILE $ENV{DESTDIR}${CMAKE_INSTALL_PREFIX}/${file}
         NEW_RPATH "$ORIGIN/../lib:$ORIGIN/../lib/ingot")
  endforeach()
]])
install(DIRECTORY include/ DESTINATION include)

install(EXPORT ingot NAMESPACE ingot:: FILE ingot-config.cmake DESTINATION lib/cmake/ingot)
write_basic_package_version_file(ingot-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/ingot-config-version.cmake DESTINATION lib/cmake/ingot)
