// What nvcc declares for every source, for clang in an editor.
#pragma once
#pragma clang system_header

#include <assert.h>
#include <cuda.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include <cmath>
#include <new>

#define __CUDACC__
#define __CUDA_INCLUDE_COMPILER_INTERNAL_HEADERS__
#define __NV_NO_HOST_COMPILER_CHECK 1
// clang-format off
#include <crt/host_config.h>
#include <crt/host_defines.h>
#include <driver_types.h>
#include <vector_types.h>

// The toolkit declares the C library's functions again for both sides. Clang takes them only as
// overloads for the device.
#pragma push_macro("__host__")
#undef __host__
#define __host__
#include <crt/common_functions.h>
#pragma pop_macro("__host__")

#include <cuda_runtime.h>
#include <device_launch_parameters.h>
// clang-format on

extern "C" __device__ int printf(const char*, ...);
extern "C" __device__ void __assert_fail(const char*, const char*, unsigned, const char*);

// A keyword from clang 15 on. The standard library uses it inside attributes, where nothing is
// fine.
#if __clang_major__ < 15
#define __noinline__
#endif
