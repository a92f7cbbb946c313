include("${PROJECT_SOURCE_DIR}/cmake/LlvmSupport.cmake")

file(GLOB_RECURSE headers CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}/headers" headers/*)
set(BUILT_IN_HEADERS "")
foreach(header IN LISTS headers)
  file(READ "headers/${header}" text)
  string(APPEND BUILT_IN_HEADERS "    {\"${header}\", R\"header(${text})header\"},\n")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "headers/${header}")
endforeach()
configure_file(support/built_in_headers.cpp.in built_in_headers.cpp @ONLY)

add_library(kbuild_json STATIC support/json.cpp)  # see json.hpp
target_include_directories(kbuild_json PRIVATE "${CMAKE_CURRENT_SOURCE_DIR}")
target_link_libraries(kbuild_json PRIVATE kbuild_llvm_support)
set_target_properties(kbuild_json PROPERTIES CXX_STANDARD 17 CXX_EXTENSIONS OFF
                      POSITION_INDEPENDENT_CODE ON)

# All but main, so that the tests can link it.
add_library(kbuild_tool_parts STATIC
  "${CMAKE_CURRENT_BINARY_DIR}/built_in_headers.cpp"
  support/console.cpp support/depfile.cpp support/files.cpp support/jobserver.cpp
  support/process.cpp support/scheduler.cpp support/trace.cpp
  plan/flags.cpp plan/mounts.cpp plan/plan.cpp plan/sources.cpp plan/toolkit.cpp
  cache/inputs.cpp cache/snapshot.cpp cache/store.cpp
  scan/dialect.cpp scan/file_facts.cpp scan/includes.cpp scan/quirks.cpp scan/tokens.cpp
  compile/diagnostics.cpp compile/nvcc.cpp compile/nvrtc.cpp compile/nvrtc_worker.cpp
  compile/precompiled.cpp compile/session.cpp
  ptx/module.cpp ptx/normalize.cpp ptx/split.cpp
  reflect/probe.cpp reflect/records.cpp reflect/reflect.cpp reflect/signatures.cpp
  reflect/spelling.cpp
  assemble/assemble.cpp
  publish/ledger.cpp publish/publish.cpp
  driver/driver.cpp driver/exports.cpp driver/package.cpp driver/pipeline.cpp driver/source_builder.cpp
  driver/source_cache.cpp
  run/arguments.cpp run/elements.cpp run/npy.cpp
  commands/build.cpp commands/cache.cpp commands/collection.cpp commands/doctor.cpp
  commands/header.cpp commands/inspect.cpp commands/options.cpp commands/pack.cpp commands/run.cpp)
kbuild_configure_target(kbuild_tool_parts)
target_include_directories(kbuild_tool_parts PUBLIC
  "${CMAKE_CURRENT_SOURCE_DIR}" "${PROJECT_SOURCE_DIR}" "${PROJECT_SOURCE_DIR}/loader/src")
target_link_libraries(kbuild_tool_parts PUBLIC kbuild_loader_static kbuild_json kbuild_llvm_support)

add_executable(kbuild_tool main.cpp)
add_executable(kbuild::tool ALIAS kbuild_tool)
kbuild_configure_target(kbuild_tool)
set_target_properties(kbuild_tool PROPERTIES
  OUTPUT_NAME kbuild EXPORT_NAME tool RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
target_compile_definitions(kbuild_tool PRIVATE KBUILD_VERSION="${PROJECT_VERSION}")
target_link_libraries(kbuild_tool PRIVATE kbuild_tool_parts)
target_link_options(kbuild_tool PRIVATE LINKER:--gc-sections)
# A build starts the tool several times, and binding the C++ library takes a millisecond each.
include(CheckLinkerFlag)
check_linker_flag(CXX -static-libstdc++ KBUILD_HAS_STATIC_LIBSTDCXX)
if(KBUILD_HAS_STATIC_LIBSTDCXX AND NOT KBUILD_SANITIZE)
  target_link_options(kbuild_tool PRIVATE -static-libstdc++ -static-libgcc LINKER:--as-needed)
endif()
