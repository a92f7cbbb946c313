include("${PROJECT_SOURCE_DIR}/cmake/LlvmSupport.cmake")

set(BUILT_IN_HEADERS "")
# Takes the name that compilers see the folder by, and the folder.
macro(add_built_in_headers name folder)
  file(GLOB_RECURSE headers CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}/${folder}"
       "${folder}/*")
  foreach(header IN LISTS headers)
    file(READ "${folder}/${header}" text)
    string(APPEND BUILT_IN_HEADERS "    {\"${name}/${header}\", R\"header(${text})header\"},\n")
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${folder}/${header}")
  endforeach()
endmacro()
add_built_in_headers(include headers/include)
add_built_in_headers(host ../../loader/include)
add_built_in_headers(nvrtc nvrtc/headers)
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
  support/machine.cpp support/process.cpp support/runs.cpp support/scheduler.cpp support/trace.cpp
  plan/flags.cpp plan/mounts.cpp plan/named_paths.cpp plan/nvcc_arguments.cpp plan/plan.cpp
  plan/project_flags.cpp plan/sources.cpp plan/toolkit.cpp
  cache/inputs.cpp cache/manifest.cpp cache/snapshot.cpp cache/steps.cpp cache/store.cpp
  remote/client.cpp remote/work.cpp
  scan/file_facts.cpp scan/headings.cpp scan/names.cpp scan/text_file.cpp scan/tokens.cpp
  slice/angle_brackets.cpp slice/conditions.cpp slice/declaration.cpp slice/doubts.cpp
  slice/headings.cpp slice/instantiators.cpp slice/lexer.cpp slice/members.cpp slice/order.cpp
  slice/outline.cpp slice/pragmas.cpp slice/print.cpp slice/provenance.cpp
  slice/reach.cpp slice/slicer.cpp slice/uses.cpp slice/words.cpp
  compile/compiler.cpp compile/diagnostics.cpp compile/host_stub.cpp compile/users_names.cpp
  compile/workspace.cpp
  nvcc/cicc.cpp nvcc/commands.cpp nvcc/explainer.cpp nvcc/host_compiler.cpp nvcc/lookups.cpp
  nvcc/nvcc.cpp nvcc/openings.cpp
  nvcc/plain_translation.cpp nvcc/preprocess.cpp nvcc/saved_macros.cpp nvcc/shared_openings.cpp
  nvcc/slice_output.cpp nvcc/sliced_build.cpp nvcc/stepwise_translation.cpp
  nvrtc/includes.cpp nvrtc/nvrtc.cpp nvrtc/precompiled.cpp nvrtc/request.cpp nvrtc/worker.cpp
  nvrtc/workers.cpp
  ptx/merge.cpp ptx/module.cpp ptx/normalize.cpp ptx/origin.cpp ptx/split.cpp
  reflect/constants.cpp reflect/definitions.cpp reflect/dwarf.cpp reflect/names.cpp
  reflect/probe.cpp reflect/records.cpp reflect/reflect.cpp reflect/signatures.cpp
  reflect/spelling.cpp reflect/type_graph.cpp
  family/axes.cpp family/expansion.cpp
  assemble/assemble.cpp assemble/batch.cpp assemble/cut.cpp assemble/elf.cpp
  publish/ledger.cpp publish/origins.cpp publish/publish.cpp
  driver/driver.cpp driver/exports.cpp driver/hints.cpp driver/package.cpp
  driver/pipeline.cpp driver/report.cpp driver/shared_sources.cpp
  driver/source_builder.cpp driver/source_cache.cpp
  driver/stamp.cpp driver/stand_ins.cpp driver/users_files.cpp
  run/arguments.cpp run/values.cpp run/elements.cpp run/npy.cpp
  tune/baking.cpp tune/calls.cpp tune/chart.cpp tune/race.cpp tune/saved_memory.cpp
  tune/size_check.cpp tune/summary.cpp tune/trial_runner.cpp
  tune/trial_worker.cpp tune/tuner.cpp tune/tuning_file.cpp tune/verdict.cpp tune/winners.cpp
  commands/argument_files.cpp
  commands/build.cpp commands/build_plan.cpp commands/cache.cpp commands/collection.cpp
  commands/doctor.cpp commands/extract.cpp commands/header.cpp commands/header_structs.cpp
  commands/inspect.cpp commands/options.cpp commands/pack.cpp commands/python_stub.cpp
  commands/remote_options.cpp commands/run.cpp commands/tune.cpp)
kbuild_configure_target(kbuild_tool_parts)
kbuild_join_sources(kbuild_tool_parts)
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
