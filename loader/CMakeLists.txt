find_package(Threads REQUIRED)

set(sources src/access.cpp src/error.cpp)
foreach(layer cuda check call load family invoke)
  file(GLOB own CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" src/${layer}/*.cpp)
  list(APPEND sources ${own})
endforeach()
add_library(kbuild_loader_objects OBJECT ${sources})
kbuild_configure_target(kbuild_loader_objects)
# Otherwise apart, so that a program links only the files that it uses.
if(CMAKE_UNITY_BUILD)
  kbuild_join_sources(kbuild_loader_objects)
endif()
kbuild_optimize_for_size(src/error.cpp src/load/explain.cpp src/load/kernel.cpp src/call/place.cpp
  src/load/registry.cpp src/cuda/capture.cpp src/cuda/device.cpp src/cuda/driver.cpp
  src/check/call_faults.cpp src/check/dry_check.cpp src/check/host_struct.cpp
  src/check/signature.cpp src/cuda/tensor_layout.cpp src/check/types.cpp src/call/plan.cpp
  src/load/foreign.cpp src/load/kernel_state.cpp src/load/loaded.cpp src/load/module.cpp
  src/load/resolve.cpp src/load/loader.cpp src/call/structs.cpp src/family/loading.cpp
  src/load/call_record.cpp src/load/call_saver.cpp src/load/private_folder.cpp
  src/call/numpy.cpp src/cuda/provenance.cpp
  src/family/grids.cpp src/family/misses.cpp src/family/record.cpp)
target_include_directories(kbuild_loader_objects PRIVATE include src)
set_target_properties(kbuild_loader_objects PROPERTIES CXX_VISIBILITY_PRESET hidden)

function(kbuild_add_loader target type)
  add_library(${target} ${type}
    $<TARGET_OBJECTS:kbuild_loader_objects> $<TARGET_OBJECTS:kbuild_artifacts>)
  target_compile_features(${target} PUBLIC cxx_std_20)
  target_include_directories(${target} PUBLIC
    "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>"
    "$<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>")
  target_link_libraries(${target} PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
endfunction()

kbuild_add_loader(kbuild_loader "")
add_library(kbuild::loader ALIAS kbuild_loader)
set_target_properties(kbuild_loader PROPERTIES OUTPUT_NAME kbuild EXPORT_NAME loader
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
set(exports "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
if(BUILD_SHARED_LIBS)
  target_link_options(kbuild_loader PRIVATE "${exports}")
endif()

# The tool and the tests use the loader's insides, however users get it.
kbuild_add_loader(kbuild_loader_static STATIC)
set_target_properties(kbuild_loader_static PROPERTIES EXCLUDE_FROM_ALL ON)

add_library(kbuild_c SHARED src/c/launches.cpp src/c/objects.cpp)
add_library(kbuild::c ALIAS kbuild_c)
kbuild_configure_target(kbuild_c)
kbuild_join_sources(kbuild_c)
target_include_directories(kbuild_c PRIVATE src PUBLIC
  "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>"
  "$<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>")
target_link_libraries(kbuild_c PRIVATE kbuild_loader_static)
target_link_options(kbuild_c PRIVATE LINKER:--gc-sections
  "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/c_exports.map")
# The loader holds kernels and contexts until exit, so its code must stay too.
target_link_options(kbuild_c PRIVATE LINKER:-z,nodelete)
set_target_properties(kbuild_c PROPERTIES EXPORT_NAME c VERSION ${PROJECT_VERSION} SOVERSION 1
  LINK_DEPENDS "${CMAKE_CURRENT_SOURCE_DIR}/c_exports.map")

if(KBUILD_BUILD_CUBLAS)
  include("${PROJECT_SOURCE_DIR}/cmake/Cublas.cmake")
  if(TARGET kbuild::nvidia_cublas)
    add_library(kbuild_cublas src/cublas.cpp)
    add_library(kbuild::cublas ALIAS kbuild_cublas)
    kbuild_configure_target(kbuild_cublas)
    kbuild_join_sources(kbuild_cublas)
    target_include_directories(kbuild_cublas PRIVATE src)
    target_link_libraries(kbuild_cublas PUBLIC kbuild_loader PRIVATE kbuild::nvidia_cublas)
    if(BUILD_SHARED_LIBS)
      target_link_options(kbuild_cublas PRIVATE "${exports}")
    endif()
    set_target_properties(kbuild_cublas PROPERTIES EXPORT_NAME cublas INSTALL_RPATH "$ORIGIN"
      CXX_VISIBILITY_PRESET hidden
      VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
  else()
    message(STATUS "kbuild: cuBLAS was not found, so there is no kbuild::cublas")
  endif()
endif()
