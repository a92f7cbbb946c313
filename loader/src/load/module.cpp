#include "load/module.hpp"

#include "artifacts/fatbin.hpp"
#include "artifacts/text.hpp"

namespace kbuild::detail {

using artifacts::cat;
using artifacts::cuda_version_text;

Module::~Module() {
  if (libraries_.empty() || forked.load(std::memory_order_relaxed)) return;
  const RelaxedCaptureMode relaxed(driver());
  for (const auto& [image, library] : libraries_) driver().cuLibraryUnload(library);
}

CUlib_st* Module::library(const artifacts::Image& image, const std::string& kernel) {
  const Driver& api = driver();
  const std::lock_guard lock(mutex_);
  const auto loaded = libraries_.find(&image);
  if (loaded != libraries_.end()) return loaded->second;
  if (image.arch.is_ptx()) {
    jit_log_.resize(8192);
    jit_values_ = {jit_log_.data(), reinterpret_cast<void*>(jit_log_.size() - 1)};
  }
  const std::string fatbin = image.jit_options.empty() ? "" : artifacts::write_fatbin({&image, 1});
  const std::string& code = fatbin.empty() ? image.code : fatbin;
  const RelaxedCaptureMode relaxed(api);
  CUlib_st* library = nullptr;
  check_loading(
      api.cuLibraryLoadData(&library, code.data(), jit_options_.data(), jit_values_.data(),
                            image.arch.is_ptx() ? jit_options_.size() : 0, nullptr, nullptr, 0),
      image, kernel);
  return libraries_[&image] = library;
}

void Module::check_loading(cu::Status status, const artifacts::Image& image,
                           const std::string& kernel) const {
  if (status == cu::Status::success) return;
  const std::string heading = cat("cannot load ", kernel, ": ");
  const auto driver_version = static_cast<std::uint32_t>(driver().version);
  const std::string versions = cat(
      "is from ",
      unit_.cuda_version == 0 ? "a newer toolkit" : "CUDA " + cuda_version_text(unit_.cuda_version),
      ", but the driver is for CUDA ", cuda_version_text(driver_version), "\n  update the driver");
  const std::string log = jit_log_.substr(0, jit_log_.find('\0'));
  switch (status) {
    case cu::Status::unsupported_ptx_version:
      throw Error(ErrorCode::ptx_too_new,
                  cat(heading, "its PTX ", versions, ", or build a cubin for this GPU"));
    case cu::Status::invalid_ptx:
    case cu::Status::jit_compiler_not_found:
    case cu::Status::jit_compilation_disabled:
      throw Error(ErrorCode::jit_failed,
                  cat(heading, "the driver could not compile its PTX: ", status_text(status), '\n',
                      artifacts::indented(log),
                      "  build a cubin for this GPU, with --arch or ARCHITECTURES"));
    case cu::Status::no_binary_for_gpu:
      throw Error(ErrorCode::no_image,
                  cat(heading, "the driver cannot run its image on this GPU\n",
                      artifacts::indented(log), "  build it for this GPU's architecture"));
    case cu::Status::not_found:
      throw Error(
          ErrorCode::unknown_name,
          cat(heading, "the image has no such symbol\n  a C++ kernel goes by its mangled name"));
    default: break;
  }
  if (unit_.cuda_version / 1000 > driver_version / 1000) {
    throw Error(ErrorCode::unsupported,
                cat(heading, "its ", image.arch.name(), " image ", versions,
                    ", or build with an older toolkit\n  the driver gave ", status_text(status)));
  }
  fail(status, "load " + kernel);
}

}  // namespace kbuild::detail
