# gRPC's own CMake package is broken on Debian and Ubuntu, so pkg-config finds it. That takes seconds
# for each question, and pkg_check_modules would ask over a dozen.
find_package(PkgConfig QUIET)
foreach(question IN ITEMS cflags libs)
  if(PkgConfig_FOUND)
    execute_process(COMMAND "${PKG_CONFIG_EXECUTABLE}" --${question} grpc++ protobuf libcrypto
                    OUTPUT_VARIABLE answer ERROR_QUIET)
    separate_arguments(grpc_${question} UNIX_COMMAND "${answer}")
  endif()
endforeach()
find_program(KBUILD_PROTOC protoc)
find_program(KBUILD_GRPC_PLUGIN grpc_cpp_plugin)
if(NOT grpc_libs OR NOT KBUILD_PROTOC OR NOT KBUILD_GRPC_PLUGIN)
  set(level STATUS)
  if(NOT KBUILD_BUILD_REMOTE STREQUAL "AUTO")
    set(level FATAL_ERROR)
  endif()
  message(${level} "kbuild's --remote is left out: it needs pkg-config, libgrpc++-dev, "
                   "protobuf-compiler-grpc and libssl-dev")
  return()
endif()

set(generated "")
set(protos execution operations status streams)
foreach(name IN LISTS protos)
  list(APPEND generated ${name}.pb.cc ${name}.grpc.pb.cc)
endforeach()
list(TRANSFORM protos REPLACE ".+" "${CMAKE_CURRENT_SOURCE_DIR}/api/\\0.proto")
add_custom_command(OUTPUT ${generated}
  COMMAND "${KBUILD_PROTOC}" "-I${CMAKE_CURRENT_SOURCE_DIR}/api" --cpp_out=. --grpc_out=.
          "--plugin=protoc-gen-grpc=${KBUILD_GRPC_PLUGIN}" ${protos}
  DEPENDS ${protos} VERBATIM)
add_library(kbuild_remote_api STATIC ${generated})
target_include_directories(kbuild_remote_api SYSTEM PUBLIC "${CMAKE_CURRENT_BINARY_DIR}")
target_compile_options(kbuild_remote_api PUBLIC ${grpc_cflags})
target_link_libraries(kbuild_remote_api PUBLIC ${grpc_libs})
set_target_properties(kbuild_remote_api PROPERTIES UNITY_BUILD OFF)  # its files share names
target_compile_features(kbuild_remote_api PUBLIC cxx_std_20)
# Most of this code is for servers, and optimizing it would take a minute.
target_compile_options(kbuild_remote_api PRIVATE -O0 -w -ffunction-sections)

add_executable(kbuild_remote action.cpp blob.cpp blob_store.cpp connection.cpp main.cpp session.cpp
               workers.cpp)
kbuild_configure_target(kbuild_remote)
kbuild_join_sources(kbuild_remote)
target_include_directories(kbuild_remote PRIVATE ../kbuild)
target_link_libraries(kbuild_remote PRIVATE kbuild_remote_api kbuild_artifacts)
target_link_options(kbuild_remote PRIVATE LINKER:--gc-sections LINKER:--as-needed)
set_target_properties(kbuild_remote PROPERTIES
  OUTPUT_NAME kbuild-remote RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
add_dependencies(kbuild_tool kbuild_remote)
