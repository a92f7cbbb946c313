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
add_built_in_headers(nvrtc backend/nvrtc/headers)
configure_file(support/built_in_headers.cpp.in built_in_headers.cpp @ONLY)

add_library(kbuild_json STATIC support/json.cpp)  # see json.hpp
target_include_directories(kbuild_json PRIVATE "${CMAKE_CURRENT_SOURCE_DIR}")
target_link_libraries(kbuild_json PRIVATE kbuild_llvm_support)
set_target_properties(kbuild_json PROPERTIES CXX_STANDARD 17 CXX_EXTENSIONS OFF
                      POSITION_INDEPENDENT_CODE ON)

# Each layer is a library, and uses only those before it.
set(below kbuild_loader_static kbuild_json kbuild_llvm_support)
foreach(layer support engine toolchain source backend launcher package commands)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" ${layer}/*.cpp)
  list(REMOVE_ITEM sources support/json.cpp)
  add_library(kbuild_${layer} STATIC ${sources})
  kbuild_configure_target(kbuild_${layer})
  kbuild_join_sources(kbuild_${layer})
  target_link_libraries(kbuild_${layer} PUBLIC ${below})
  set(below kbuild_${layer})
endforeach()
target_sources(kbuild_support PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/built_in_headers.cpp")
target_include_directories(kbuild_support PUBLIC "${CMAKE_CURRENT_SOURCE_DIR}" "${PROJECT_SOURCE_DIR}")
target_include_directories(kbuild_commands PUBLIC "${PROJECT_SOURCE_DIR}/loader/src")

add_executable(kbuild_tool main.cpp)
add_executable(kbuild::tool ALIAS kbuild_tool)
kbuild_configure_target(kbuild_tool)
set_target_properties(kbuild_tool PROPERTIES
  OUTPUT_NAME kbuild EXPORT_NAME tool RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
target_compile_definitions(kbuild_tool PRIVATE KBUILD_VERSION="${PROJECT_VERSION}")
target_link_libraries(kbuild_tool PRIVATE kbuild_commands)
target_link_options(kbuild_tool PRIVATE LINKER:--gc-sections)
# For places that take only a compiler's path.
add_custom_command(TARGET kbuild_tool POST_BUILD
  COMMAND "${CMAKE_COMMAND}" -E create_symlink kbuild "$<TARGET_FILE_DIR:kbuild_tool>/kbuild-nvcc")
# A build starts the tool several times, and binding the C++ library takes a millisecond each.
include(CheckLinkerFlag)
check_linker_flag(CXX -static-libstdc++ KBUILD_HAS_STATIC_LIBSTDCXX)
if(KBUILD_HAS_STATIC_LIBSTDCXX AND NOT KBUILD_SANITIZE)
  target_link_options(kbuild_tool PRIVATE -static-libstdc++ -static-libgcc LINKER:--as-needed)
endif()
