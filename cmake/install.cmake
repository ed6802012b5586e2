# The program, the library with its headers and CMake package, and the plugin. The libraries that
# they need go to a folder of their own, so that the build environment can be deleted.
include(CMakePackageConfigHelpers)

set_target_properties(ingot PROPERTIES INSTALL_RPATH $ORIGIN/ingot)
set_target_properties(ingot_onnxruntime PROPERTIES INSTALL_RPATH "$ORIGIN;$ORIGIN/ingot")
set_target_properties(program PROPERTIES INSTALL_RPATH "$ORIGIN/../lib;$ORIGIN/../lib/ingot")

install(TARGETS ingot EXPORT ingot RUNTIME_DEPENDENCY_SET needed LIBRARY DESTINATION lib)
install(TARGETS program ingot_onnxruntime RUNTIME_DEPENDENCY_SET needed
        RUNTIME DESTINATION bin LIBRARY DESTINATION lib)
install(RUNTIME_DEPENDENCY_SET needed DESTINATION lib/ingot
        PRE_EXCLUDE_REGEXES "^(ld-linux|lib(c|m|dl|rt|pthread|resolv|gcc_s|stdc\\+\\+)\\.so)")
install(DIRECTORY include/ DESTINATION include)

install(EXPORT ingot NAMESPACE ingot:: FILE ingot-config.cmake DESTINATION lib/cmake/ingot)
write_basic_package_version_file(ingot-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/ingot-config-version.cmake DESTINATION lib/cmake/ingot)
