set(KBUILD_KERNEL_ARCHITECTURES "80-real;90a-real;90-virtual" CACHE STRING "The architectures of kbuild::kernels, from 80 on")

add_device_kernels(kbuild_kernels_package
  PACKAGE kbuild_kernels
  SOURCES device/elementwise.cu device/fp4.cu device/reduce.cu device/rows.cu
  ARCHITECTURES ${KBUILD_KERNEL_ARCHITECTURES}
  TUNING fp4.tuning
  EMBED NO_INHERIT)
set_target_properties(kbuild_kernels_package PROPERTIES EXPORT_NAME kernels_package)

add_library(kbuild_kernels STATIC src/fp4_plan.cpp src/sum.cpp)
add_library(kbuild::kernels ALIAS kbuild_kernels)
kbuild_configure_target(kbuild_kernels)
set_target_properties(kbuild_kernels PROPERTIES EXPORT_NAME kernels)
target_include_directories(kbuild_kernels PUBLIC "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>")
target_link_libraries(kbuild_kernels PUBLIC kbuild_kernels_package)

if(KBUILD_INSTALL)
  get_target_property(header kbuild_kernels_package KBUILD_HEADER)
  install(TARGETS kbuild_kernels kbuild_kernels_package EXPORT kbuild)
  install(DIRECTORY include/ TYPE INCLUDE)
  install(FILES "${header}" DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}/kbuild_kernels")
  install_device_kernels(kbuild_kernels_package DESTINATION "${CMAKE_INSTALL_DATADIR}/kbuild")
endif()
