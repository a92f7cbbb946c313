cmake_minimum_required(VERSION 3.25)
project(kbuild VERSION 2.0.0 LANGUAGES CXX
        DESCRIPTION "Builds CUDA kernels ahead of time, and loads and launches them with checks")

option(KBUILD_BUILD_TOOL "Build the kbuild tool, which needs LLVM" ON)
option(KBUILD_BUILD_CUBLAS "Build kbuild::cublas, where the toolkit has cuBLAS" ON)
option(KBUILD_BUILD_KERNELS "Build kbuild::kernels, which needs the tool and a CUDA toolkit"
       ${PROJECT_IS_TOP_LEVEL})
option(KBUILD_BUILD_PYTHON "Build the Python package, which needs the tool and nanobind" OFF)
set(KBUILD_BUILD_REMOTE AUTO CACHE STRING "Build kbuild-remote, which needs gRPC: ON, OFF or AUTO")
option(KBUILD_INSTALL "Add kbuild's install rules" ${PROJECT_IS_TOP_LEVEL})
option(KBUILD_WARNINGS_AS_ERRORS "Fail on compiler warnings in kbuild's own code" OFF)
set(KBUILD_SANITIZE "" CACHE STRING "Sanitizers for kbuild's own code, as in address,undefined")

if(PROJECT_IS_TOP_LEVEL)
  option(BUILD_TESTING "Build the tests, examples and benchmarks" ${KBUILD_BUILD_TOOL})
  if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "The build type" FORCE)
  endif()
  if(KBUILD_SANITIZE)
    add_compile_options(-fsanitize=${KBUILD_SANITIZE} -fno-sanitize-recover=all)
    add_link_options(-fsanitize=${KBUILD_SANITIZE})
  endif()
endif()
include(GNUInstallDirs)

function(kbuild_configure_target target)
  target_compile_features(${target} PRIVATE cxx_std_20)
  target_include_directories(${target} PRIVATE "${kbuild_SOURCE_DIR}")
  target_compile_options(${target} PRIVATE
    -Wall -Wextra -Wshadow -Wno-missing-field-initializers -ffunction-sections
    "$<$<CXX_COMPILER_ID:GNU>:-fno-semantic-interposition;-Wno-restrict;-Wno-maybe-uninitialized>")
  set_target_properties(${target} PROPERTIES
    CXX_EXTENSIONS OFF CXX_SCAN_FOR_MODULES OFF POSITION_INDEPENDENT_CODE ON
    VISIBILITY_INLINES_HIDDEN ON COMPILE_WARNING_AS_ERROR ${KBUILD_WARNINGS_AS_ERRORS})
endfunction()

# The libraries' headers take longer to compile than most of our files, so this compiles each of a
# target's folders as one. Clang's analyzer looks into the parts of a file named "UnifiedSource".
function(kbuild_join_sources target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  get_target_property(parts ${target} SOURCES)
  list(FILTER parts INCLUDE REGEX "^[a-z].*\\.cpp$")
  foreach(part IN LISTS parts)
    cmake_path(GET part PARENT_PATH folder)
    string(MAKE_C_IDENTIFIER "UnifiedSource_${folder}" group)
    set_source_files_properties("${part}" PROPERTIES UNITY_GROUP "${group}")
  endforeach()
endfunction()

# For code that runs once or only to explain a failure, and that every program links.
function(kbuild_optimize_for_size)
  if(NOT CMAKE_UNITY_BUILD)  # a file with options of its own is not joined
    set(options -Os)
    if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
      # Else it copies strings with `rep movsb`, which makes loading a kernel a tenth slower.
      list(APPEND options -mstringop-strategy=libcall)
    endif()
    list(TRANSFORM options REPLACE ".+" "$<$<CONFIG:Release,RelWithDebInfo>:\\0>")
    set_source_files_properties(${ARGN} PROPERTIES COMPILE_OPTIONS "${options}")
  endif()
endfunction()

add_subdirectory(artifacts)
add_subdirectory(loader)
if(KBUILD_BUILD_TOOL)
  add_subdirectory(tools/kbuild)
  if(KBUILD_BUILD_REMOTE)
    add_subdirectory(tools/remote)
  endif()
endif()
if(KBUILD_BUILD_PYTHON)
  add_subdirectory(python)
endif()

# Lets a source that includes <kbuild/kernel.cuh> compile under any other build.
add_library(kbuild_annotations INTERFACE)
add_library(kbuild::annotations ALIAS kbuild_annotations)
set_target_properties(kbuild_annotations PROPERTIES EXPORT_NAME annotations)
target_include_directories(kbuild_annotations INTERFACE
  "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/tools/kbuild/headers/include>"
  "$<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>")

include(cmake/KernelRules.cmake)
if(KBUILD_BUILD_KERNELS AND (KBUILD_BUILD_TOOL OR KBUILD_EXECUTABLE))
  add_subdirectory(kernels)
endif()
if(KBUILD_INSTALL)
  include(cmake/Install.cmake)
endif()
if(PROJECT_IS_TOP_LEVEL AND BUILD_TESTING)
  enable_testing()
  add_subdirectory(tests)
  if(TARGET kbuild::kernels)
    add_subdirectory(examples)
    add_subdirectory(bench)
  endif()
endif()
