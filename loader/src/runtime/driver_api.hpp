#pragma once

// The part of the CUDA driver's ABI that the loader uses, declared here so that it builds with no
// toolkit. The tests hold these declarations against cuda.h.

#include <cstddef>
#include <cstdint>

#include "kbuild/detail/handles.hpp"

struct CUgraph_st;
struct CUkern_st;
struct CUlib_st;

namespace kbuild::detail::cu {

using Address = unsigned long long;

enum class Status : unsigned {
  success = 0,
  invalid_value = 1,
  out_of_memory = 2,
  stub_library = 34,
  no_device = 100,
  invalid_context = 201,
  no_binary_for_gpu = 209,
  invalid_ptx = 218,
  jit_compiler_not_found = 221,
  unsupported_ptx_version = 222,
  jit_compilation_disabled = 223,
  not_found = 500,
  not_ready = 600,
  illegal_address = 700,
  launch_timeout = 702,
  context_is_destroyed = 709,
  device_assert = 710,
  hardware_stack_error = 714,
  launch_failed = 719,
  cooperative_launch_too_large = 720,
  not_supported = 801,
  capture_unsupported = 900,
  capture_wrong_thread = 908,
  invalid_cluster_size = 912,
};

enum class DeviceAttribute : unsigned {
  max_threads_per_block = 1,
  max_block_x = 2,  // then y and z
  max_grid_x = 5,   // then y and z
  multiprocessors = 16,
  max_threads_per_multiprocessor = 39,
  capability_major = 75,
  capability_minor = 76,
  cooperative_launch = 95,
  max_shared_per_block_opt_in = 97,
  memory_pools = 115,
  cluster_launch = 120,
};

enum class FunctionAttribute : unsigned {
  max_threads_per_block = 0,
  shared_bytes = 1,
  local_bytes = 3,
  registers = 4,
  max_dynamic_shared_bytes = 8,
  non_portable_cluster_size = 14,
};

enum class PointerAttribute : unsigned {
  memory_type = 2,
  is_managed = 8,
  device_ordinal = 9,
  range_start = 11,
  range_size = 12,
};

enum class JitOption : unsigned { error_log = 5, error_log_size = 6 };

inline constexpr unsigned memory_type_device = 2;
inline constexpr unsigned stream_non_blocking = 1;
inline constexpr unsigned event_disable_timing = 2;
inline constexpr unsigned host_alloc_portable = 1;
inline constexpr unsigned capture_mode_relaxed = 2;
inline constexpr std::uintptr_t stream_per_thread = 2;  // the greatest of the null streams' handles

struct LaunchAttribute {
  enum class Id : unsigned { cooperative = 2, cluster = 4, programmatic = 6 };

  Id id;
  alignas(8) unsigned value[16];
};

struct LaunchConfig {
  unsigned grid[3];
  unsigned block[3];
  unsigned shared_bytes;
  CUstream_st* stream;
  LaunchAttribute* attributes;
  unsigned attribute_count;
};

// X(name, suffix of the exported symbol, parameters). The suffix pins each call's ABI, which
// cuGetProcAddress would vary with the version asked for. All of these are in CUDA 12.0.
#define KBUILD_DRIVER_CALLS(X)                                                                     \
  X(cuCtxGetCurrent, , CUctx_st**)                                                                 \
  X(cuCtxGetDevice, , int*)                                                                        \
  X(cuCtxGetId, , CUctx_st*, unsigned long long*)                                                  \
  X(cuCtxPopCurrent, _v2, CUctx_st**)                                                              \
  X(cuCtxPushCurrent, _v2, CUctx_st*)                                                              \
  X(cuCtxSynchronize, , void)                                                                      \
  X(cuDeviceGetAttribute, , int*, cu::DeviceAttribute, int)                                        \
  X(cuDeviceGetCount, , int*)                                                                      \
  X(cuDeviceGetName, , char*, int, int)                                                            \
  X(cuDevicePrimaryCtxRelease, _v2, int)                                                           \
  X(cuDevicePrimaryCtxRetain, , CUctx_st**, int)                                                   \
  X(cuDriverGetVersion, , int*)                                                                    \
  X(cuEventCreate, , CUevent_st**, unsigned)                                                       \
  X(cuEventDestroy, _v2, CUevent_st*)                                                              \
  X(cuEventElapsedTime, , float*, CUevent_st*, CUevent_st*)                                        \
  X(cuEventQuery, , CUevent_st*)                                                                   \
  X(cuEventRecord, , CUevent_st*, CUstream_st*)                                                    \
  X(cuEventSynchronize, , CUevent_st*)                                                             \
  X(cuFuncGetAttribute, , int*, cu::FunctionAttribute, CUfunc_st*)                                 \
  X(cuFuncSetAttribute, , CUfunc_st*, cu::FunctionAttribute, int)                                  \
  X(cuGetErrorName, , cu::Status, const char**)                                                    \
  X(cuGetErrorString, , cu::Status, const char**)                                                  \
  X(cuGraphDestroy, , CUgraph_st*)                                                                 \
  X(cuGraphExecDestroy, , CUgraphExec_st*)                                                         \
  X(cuGraphInstantiateWithFlags, , CUgraphExec_st**, CUgraph_st*, unsigned long long)              \
  X(cuGraphLaunch, , CUgraphExec_st*, CUstream_st*)                                                \
  X(cuInit, , unsigned)                                                                            \
  X(cuKernelGetFunction, , CUfunc_st**, CUkern_st*)                                                \
  X(cuLaunchKernelEx, , const cu::LaunchConfig*, CUfunc_st*, void**, void**)                       \
  X(cuLibraryGetGlobal, , cu::Address*, std::size_t*, CUlib_st*, const char*)                      \
  X(cuLibraryGetKernel, , CUkern_st**, CUlib_st*, const char*)                                     \
  X(cuLibraryGetManaged, , cu::Address*, std::size_t*, CUlib_st*, const char*)                     \
  X(cuLibraryLoadData, , CUlib_st**, const void*, cu::JitOption*, void**, unsigned, unsigned*,     \
    void**, unsigned)                                                                              \
  X(cuLibraryUnload, , CUlib_st*)                                                                  \
  X(cuMemAlloc, _v2, cu::Address*, std::size_t)                                                    \
  X(cuMemAllocAsync, , cu::Address*, std::size_t, CUstream_st*)                                    \
  X(cuMemFree, _v2, cu::Address)                                                                   \
  X(cuMemFreeAsync, , cu::Address, CUstream_st*)                                                   \
  X(cuMemFreeHost, , void*)                                                                        \
  X(cuMemGetInfo, _v2, std::size_t*, std::size_t*)                                                 \
  X(cuMemHostAlloc, , void**, std::size_t, unsigned)                                               \
  X(cuMemcpyAsync, , cu::Address, cu::Address, std::size_t, CUstream_st*)                          \
  X(cuMemsetD8Async, , cu::Address, unsigned char, std::size_t, CUstream_st*)                      \
  X(cuOccupancyMaxActiveBlocksPerMultiprocessor, , int*, CUfunc_st*, int, std::size_t)             \
  X(cuOccupancyMaxPotentialBlockSize, , int*, int*, CUfunc_st*, std::size_t (*)(int), std::size_t, \
    int)                                                                                           \
  X(cuPointerGetAttributes, , unsigned, cu::PointerAttribute*, void**, cu::Address)                \
  X(cuStreamBeginCapture, _v2, CUstream_st*, unsigned)                                             \
  X(cuStreamCreateWithPriority, , CUstream_st**, unsigned, int)                                    \
  X(cuStreamDestroy, _v2, CUstream_st*)                                                            \
  X(cuStreamEndCapture, , CUstream_st*, CUgraph_st**)                                              \
  X(cuStreamGetCaptureInfo, _v2, CUstream_st*, unsigned*, std::uint64_t*, void*, void*, void*)     \
  X(cuStreamGetCtx, , CUstream_st*, CUctx_st**)                                                    \
  X(cuStreamGetPriority, , CUstream_st*, int*)                                                     \
  X(cuStreamQuery, , CUstream_st*)                                                                 \
  X(cuStreamSynchronize, , CUstream_st*)                                                           \
  X(cuStreamWaitEvent, , CUstream_st*, CUevent_st*, unsigned)

// Null in drivers before CUDA 12.4.
#define KBUILD_OPTIONAL_DRIVER_CALLS(X) \
  X(cuKernelGetParamInfo, , CUkern_st*, std::size_t, std::size_t*, std::size_t*)

}  // namespace kbuild::detail::cu
