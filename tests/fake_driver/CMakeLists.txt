# A program that links it finds it again when the loader opens libcuda.so.1.
add_library(fake_driver SHARED fake_driver.cpp kernels.cpp memory.cpp streams.cpp)
kbuild_configure_target(fake_driver)
kbuild_join_sources(fake_driver)
target_include_directories(fake_driver SYSTEM PRIVATE "${KBUILD_CUDA_INCLUDE_DIR}")
# An old-style search path comes before LD_LIBRARY_PATH, which may lead to a real driver.
target_link_options(fake_driver INTERFACE LINKER:--no-as-needed,--disable-new-dtags)
set_target_properties(fake_driver PROPERTIES OUTPUT_NAME cuda SOVERSION 1)
# The loader calls it through its own declarations, which match in ABI and not by name.
target_compile_options(fake_driver PRIVATE $<$<CXX_COMPILER_ID:Clang>:-fno-sanitize=function>)

add_library(fake_tiles MODULE tiles.cpp)
kbuild_configure_target(fake_tiles)
target_link_libraries(fake_tiles PRIVATE fake_driver)
