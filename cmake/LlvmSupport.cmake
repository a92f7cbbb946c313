# kbuild_llvm_support: LLVM's Support and Demangle libraries, static.
#
# llvm-config is asked in place of LLVM's CMake package, which needs the C language enabled and
# development files for libraries that kbuild never calls.

set(names llvm-config)
foreach(version 22 21 20 19 18 17 16 15 14)
  list(APPEND names llvm-config-${version})
endforeach()
find_program(KBUILD_LLVM_CONFIG NAMES ${names} DOC "llvm-config of LLVM 14 or later")
if(NOT KBUILD_LLVM_CONFIG)
  message(FATAL_ERROR "The kbuild tool needs LLVM 14 or later. Install llvm-dev, or set "
                      "KBUILD_LLVM_CONFIG, or build only the loader with -DKBUILD_BUILD_TOOL=OFF.")
endif()

function(kbuild_ask_llvm result)
  execute_process(COMMAND "${KBUILD_LLVM_CONFIG}" ${ARGN} OUTPUT_VARIABLE answer
                  OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  set(${result} "${answer}" PARENT_SCOPE)
endfunction()
kbuild_ask_llvm(llvm_version --version)
kbuild_ask_llvm(llvm_includes --includedir)
kbuild_ask_llvm(llvm_libraries --libdir)
kbuild_ask_llvm(llvm_needs --link-static --system-libs support)
if(llvm_version VERSION_LESS 14 OR NOT EXISTS "${llvm_libraries}/libLLVMSupport.a")
  message(FATAL_ERROR "The kbuild tool needs the static libraries of LLVM 14 or later, but "
                      "${KBUILD_LLVM_CONFIG} has ${llvm_version} in ${llvm_libraries}. Install "
                      "llvm-dev, or set KBUILD_LLVM_CONFIG.")
endif()

add_library(kbuild_llvm_support INTERFACE)
target_include_directories(kbuild_llvm_support SYSTEM INTERFACE "${llvm_includes}")
target_link_libraries(kbuild_llvm_support INTERFACE
  "${llvm_libraries}/libLLVMSupport.a" "${llvm_libraries}/libLLVMDemangle.a")
# Of what Support may need, only the terminal library is reached from the parts that kbuild uses.
if(llvm_needs MATCHES "tinfo")
  target_link_libraries(kbuild_llvm_support INTERFACE tinfo)
endif()
