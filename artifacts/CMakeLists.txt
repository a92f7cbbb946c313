find_path(KBUILD_XXHASH_INCLUDE_DIR xxhash.h)
if(NOT KBUILD_XXHASH_INCLUDE_DIR)
  message(FATAL_ERROR "kbuild needs xxhash.h. Install libxxhash-dev, or set "
                      "KBUILD_XXHASH_INCLUDE_DIR to the folder that holds it.")
endif()

# Objects, so that the loader is one library to link and to install.
add_library(kbuild_artifacts OBJECT
  arch.cpp bounds.cpp canonical.cpp container.cpp contract.cpp contract_tokens.cpp
  expression_parser.cpp elf.cpp fatbin.cpp format1.cpp format2.cpp hash.cpp mangled.cpp members.cpp
  metadata.cpp names.cpp pack.cpp program.cpp text.cpp zstd.cpp)
kbuild_configure_target(kbuild_artifacts)
# Otherwise apart, so that a program links only the files that it uses.
if(CMAKE_UNITY_BUILD)
  kbuild_join_sources(kbuild_artifacts)
endif()
kbuild_optimize_for_size(arch.cpp bounds.cpp canonical.cpp container.cpp
  elf.cpp fatbin.cpp format1.cpp format2.cpp mangled.cpp members.cpp metadata.cpp pack.cpp text.cpp zstd.cpp)
target_include_directories(kbuild_artifacts SYSTEM PRIVATE "${KBUILD_XXHASH_INCLUDE_DIR}")
set_target_properties(kbuild_artifacts PROPERTIES CXX_VISIBILITY_PRESET hidden)
