#pragma once

// Everything needed to load and launch kernels. The invoker (invoke.hpp) and cuBLAS (cublas.hpp)
// are apart, so that this stays quick to compile.

#include "kbuild/buffer.hpp"
#include "kbuild/device.hpp"
#include "kbuild/error.hpp"
#include "kbuild/family.hpp"
#include "kbuild/graph.hpp"
#include "kbuild/kernel.hpp"
#include "kbuild/loader.hpp"
#include "kbuild/stream.hpp"
#include "kbuild/struct.hpp"
#include "kbuild/tensor_map.hpp"
#include "kbuild/types.hpp"
