include(CMakePackageConfigHelpers)

set(package_dir "${CMAKE_INSTALL_LIBDIR}/cmake/kbuild")
foreach(target kbuild_loader kbuild_c kbuild_annotations kbuild_cublas kbuild_tool)
  if(TARGET ${target})
    install(TARGETS ${target} EXPORT kbuild)
  endif()
endforeach()
if(TARGET kbuild_remote)
  install(TARGETS kbuild_remote)
endif()
if(TARGET kbuild_tool)
  install(FILES "$<TARGET_FILE_DIR:kbuild_tool>/kbuild-nvcc" TYPE BIN)
endif()
install(DIRECTORY loader/include/ tools/kbuild/headers/include/ TYPE INCLUDE)
# Debian's package `kbuild` is another program, and has the folder of that name.
set(package_name kbuild-cuda)
install(DIRECTORY docs DESTINATION "${CMAKE_INSTALL_DATAROOTDIR}/doc/${package_name}")
install(FILES README.md CHANGELOG.md DESTINATION "${CMAKE_INSTALL_DATAROOTDIR}/doc/${package_name}")

install(EXPORT kbuild NAMESPACE kbuild:: FILE kbuildTargets.cmake DESTINATION "${package_dir}")
write_basic_package_version_file(kbuildConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/kbuildConfig.cmake "${PROJECT_BINARY_DIR}/kbuildConfigVersion.cmake"
              cmake/KernelRules.cmake cmake/KernelRuleParts.cmake
              cmake/KernelSettings.cmake cmake/Cublas.cmake cmake/Toolkit.cmake
        DESTINATION "${package_dir}")
install(DIRECTORY cmake/editor DESTINATION "${package_dir}")

# Relative to the file itself, so that the prefix can move.
file(RELATIVE_PATH pkgconfig_to_includes "${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
configure_file(cmake/kbuild.pc.in kbuild.pc @ONLY)
install(FILES "${PROJECT_BINARY_DIR}/kbuild.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ DEB)
  set(CPACK_STRIP_FILES ON)
  set(CPACK_PACKAGE_CONTACT "The kbuild project")
  set(CPACK_DEBIAN_PACKAGE_NAME ${package_name})
  # Ours had that name once. The other's versions begin with "1:", and so are all later.
  set(CPACK_DEBIAN_PACKAGE_CONFLICTS "kbuild (<< 1:0)")
  set(CPACK_DEBIAN_PACKAGE_REPLACES "kbuild (<< 1:0)")
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SECTION devel)
  set(CPACK_DEBIAN_PACKAGE_DEPENDS "libc6, libstdc++6, libtinfo6")
  set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "g++, cmake (>= 3.25)")
  if(TARGET kbuild_remote)
    # Brings what kbuild-remote links, whose own packages have a version in their names.
    set(CPACK_DEBIAN_PACKAGE_SUGGESTS "libgrpc++-dev")
  endif()
  include(CPack)
endif()
