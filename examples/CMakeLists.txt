# Each example is a project of its own. Here they are built with kbuild itself, so that they are
# compiled and checked along with it.
file(WRITE "${CMAKE_FIND_PACKAGE_REDIRECTS_DIR}/kbuild-config.cmake" "")
file(WRITE "${CMAKE_FIND_PACKAGE_REDIRECTS_DIR}/kbuild-config-version.cmake"
     "set(PACKAGE_VERSION_COMPATIBLE TRUE)")

# Excluding a folder also leaves out its install rules.
add_custom_target(examples ALL)
foreach(example saxpy edges plugin attention tiles gemm)
  add_subdirectory(${example} EXCLUDE_FROM_ALL)
  add_dependencies(examples ${example})
endforeach()
# This one has no project, as Python builds it.
add_device_kernels(python_layers SOURCES python/layers.cu ARCHITECTURES 80-virtual)
if(TARGET kbuild::kernels)
  add_subdirectory(pytorch EXCLUDE_FROM_ALL)
  add_dependencies(examples extension)
endif()
if(TARGET kbuild::cublas)
  add_subdirectory(decode EXCLUDE_FROM_ALL)
  add_dependencies(examples decode)
endif()
