#include "cuda/driver.hpp"

#include <dlfcn.h>
#include <pthread.h>

#include "artifacts/text.hpp"
#include "cuda/log.hpp"

namespace kbuild::detail {

std::atomic<bool> forked{false};

namespace {

using artifacts::cat;

std::string describe(const Driver& api, cu::Status status) {
  const char* name = nullptr;
  const char* meaning = nullptr;
  api.cuGetErrorName(status, &name);
  api.cuGetErrorString(status, &meaning);
  if (name == nullptr || meaning == nullptr)
    return cat("CUDA error ", static_cast<unsigned>(status));
  return cat(name, " (", meaning, ')');
}

template <class Function>
bool find(void* library, const char* symbol, Function& function) {
  function = reinterpret_cast<Function>(dlsym(library, symbol));
  return function != nullptr;
}

template <class Function>
void require(void* library, const char* symbol, Function& function) {
  if (find(library, symbol, function)) return;
  throw Error(ErrorCode::no_driver, cat("the NVIDIA driver is too old: it has no ", symbol,
                                        "\n  install one for CUDA 12.0 or later"));
}

Driver open_driver() {
  // The unversioned name belongs to the toolkit's link-time stub.
  void* library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) {
    throw Error(ErrorCode::no_driver,
                cat("no NVIDIA driver was found: ", dlerror(),
                    "\n  install the driver or, in a container, pass the GPU through"));
  }
  Driver api;
#define KBUILD_REQUIRE(name, suffix, ...) require(library, #name #suffix, api.name);
#define KBUILD_FIND(name, suffix, ...) find(library, #name #suffix, api.name);
  KBUILD_DRIVER_CALLS(KBUILD_REQUIRE)
  KBUILD_OPTIONAL_DRIVER_CALLS(KBUILD_FIND)

  cu::Status status = api.cuInit(0);
  // Other code started the driver, and then the process forked.
  if (status == cu::Status::not_initialized) fail_forked();
  if (status == cu::Status::success) status = api.cuDriverGetVersion(&api.version);
  if (status == cu::Status::success) status = api.cuDeviceGetCount(&api.device_count);
  if (status == cu::Status::stub_library) {
    throw Error(ErrorCode::no_driver,
                "no NVIDIA driver was found: libcuda.so.1 is the toolkit's stub\n"
                "  install the driver, and take the stubs folder out of LD_LIBRARY_PATH");
  }
  if (status != cu::Status::success && status != cu::Status::no_device) {
    throw Error(ErrorCode::no_driver,
                cat("the NVIDIA driver did not start: ", describe(api, status),
                    "\n  check that nvidia-smi works"));
  }
  if (api.device_count == 0) {
    throw Error(ErrorCode::no_device,
                "the NVIDIA driver is installed, but sees no GPU\n"
                "  check nvidia-smi and CUDA_VISIBLE_DEVICES");
  }
  api.sync_launches = switch_is_on("KBUILD_SYNC");
  api.log_launches = logging();
  api.saves_calls = switch_is_on("KBUILD_CAPTURE");
  api.watches_launches = api.sync_launches || api.log_launches || api.saves_calls;
  pthread_atfork(nullptr, nullptr, [] { forked.store(true, std::memory_order_relaxed); });
  return api;
}

}  // namespace

const Driver& driver() {
  static const Driver api = open_driver();
  if (forked.load(std::memory_order_relaxed)) fail_forked();
  return api;
}

std::string status_text(cu::Status status) { return describe(driver(), status); }

bool is_device_fault(cu::Status status) {
  using enum cu::Status;
  return status == contained || status == illegal_address || status == launch_timeout ||
         status == device_assert || (status >= hardware_stack_error && status <= launch_failed) ||
         status == tensor_memory_leak || status == mps_client_terminated ||
         status == external_device;
}

void fail(cu::Status status, std::string_view action) {
  const std::string cause = cat("cannot ", action, ": ", status_text(status));
  if (status == cu::Status::mps_client_terminated || status == cu::Status::external_device) {
    throw Error(ErrorCode::device_fault,
                cause + "\n  the GPU is now unusable in this process; start the program again");
  }
  if (is_device_fault(status)) {
    throw Error(ErrorCode::device_fault,
                cause +
                    "\n  a kernel faulted on the GPU. Faults surface at a later call, so the cause "
                    "is an earlier launch, and the context is now unusable"
                    "\n  run with KBUILD_SYNC=1 to name that kernel, or under compute-sanitizer");
  }
  if (status == cu::Status::capture_implicit) {
    throw Error(ErrorCode::capture,
                cause +
                    "\n  the null stream waits for a stream that is being captured; use a "
                    "kbuild::Stream, or the captured stream");
  }
  if (status >= cu::Status::capture_unsupported && status <= cu::Status::capture_wrong_thread) {
    throw Error(ErrorCode::capture,
                cause + "\n  a stream under capture only records; wait for it outside the capture");
  }
  if (status == cu::Status::out_of_memory) throw Error(ErrorCode::out_of_memory, cause);
  throw Error(status == cu::Status::not_supported ? ErrorCode::unsupported : ErrorCode::driver,
              cause);
}

void fail_forked() {
  throw Error(ErrorCode::forked,
              "CUDA cannot be used in a process that was forked after it started\n"
              "  fork before the first use of the GPU, or exec a new program");
}

}  // namespace kbuild::detail
