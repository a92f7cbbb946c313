// What nvcc declares for every source, for clang in an editor.
#pragma once
#pragma clang system_header

#include <__clang_cuda_math_forward_declares.h>
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmath>

#define __CUDACC__
#define __CUDA_INCLUDE_COMPILER_INTERNAL_HEADERS__
#include <cuda_runtime.h>
