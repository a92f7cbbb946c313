find_package(Python 3.9 REQUIRED COMPONENTS Interpreter Development.Module
             OPTIONAL_COMPONENTS Development.SABIModule)
execute_process(COMMAND "${Python_EXECUTABLE}" -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)
# Distributions' DLPack is too old, and this package of its makers' has the header.
execute_process(COMMAND "${Python_EXECUTABLE}" -c
                "import importlib.util as u; print(*u.find_spec('tvm_ffi').submodule_search_locations)"
                OUTPUT_VARIABLE tvm_ffi OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
find_path(KBUILD_DLPACK_INCLUDE_DIR dlpack/dlpack.h HINTS "${tvm_ffi}/include" REQUIRED
          DOC "DLPack 1.3 or later, as from 'pip install apache-tvm-ffi'")

nanobind_add_module(kbuild_python STABLE_ABI NOMINSIZE NB_SUPPRESS_WARNINGS
  src/arrays.cpp src/call.cpp src/call_arrays.cpp src/describe.cpp src/dtypes.cpp src/family.cpp
  src/module.cpp src/shortcuts.cpp src/structs.cpp src/tensor_maps.cpp src/torch.cpp src/xla.cpp)
kbuild_configure_target(kbuild_python)
kbuild_join_sources(kbuild_python)
target_include_directories(kbuild_python PRIVATE "${PROJECT_SOURCE_DIR}/loader/src")
target_include_directories(kbuild_python SYSTEM PRIVATE "${KBUILD_DLPACK_INCLUDE_DIR}")
target_link_libraries(kbuild_python PRIVATE kbuild_loader_static)
target_link_options(kbuild_python PRIVATE LINKER:--exclude-libs,ALL)
target_compile_definitions(kbuild_python PRIVATE KBUILD_VERSION="${PROJECT_VERSION}")
set(package "${CMAKE_CURRENT_BINARY_DIR}/kbuild")
set_target_properties(kbuild_python PROPERTIES OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY "${package}")

if(SKBUILD)
  install(TARGETS kbuild_python LIBRARY DESTINATION kbuild)
  install(TARGETS kbuild_tool RUNTIME DESTINATION kbuild/bin)
  if(TARGET kbuild_remote)
    install(TARGETS kbuild_remote RUNTIME DESTINATION kbuild/bin)
  endif()
  install(DIRECTORY "${PROJECT_SOURCE_DIR}/kernels/device/" DESTINATION kbuild/kernels)
else()
  # The same layout as a wheel's, for the tests.
  file(GLOB modules CONFIGURE_DEPENDS kbuild/*.py kbuild/*.pyi kbuild/py.typed)
  file(MAKE_DIRECTORY "${package}")
  foreach(module IN LISTS modules)
    cmake_path(GET module FILENAME name)
    file(CREATE_LINK "${module}" "${package}/${name}" SYMBOLIC)
  endforeach()
  file(CREATE_LINK "${PROJECT_BINARY_DIR}/bin" "${package}/bin" SYMBOLIC)
  file(CREATE_LINK "${PROJECT_SOURCE_DIR}/kernels/device" "${package}/kernels" SYMBOLIC)
endif()
