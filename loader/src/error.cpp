#include "kbuild/error.hpp"

#include "artifacts/text.hpp"

namespace kbuild {
namespace {

std::string report(std::string heading, const std::vector<Fault>& faults) {
  for (const Fault& fault : faults) heading += artifacts::cat("\n  ", fault.message);
  return heading;
}

}  // namespace

Error::Error(ErrorCode code, const std::string& message) : runtime_error(message), code_(code) {}

Error::Error(const std::string& heading, std::vector<Fault> faults)
    : runtime_error(report(heading, faults)),
      code_(faults.at(0).code),
      faults_(std::move(faults)) {}

const char* to_string(ErrorCode code) noexcept {
  switch (code) {
    case ErrorCode::compile_failed: return "compile_failed";
    case ErrorCode::unknown_name: return "unknown_name";
    case ErrorCode::not_built: return "not_built";
    case ErrorCode::unreadable: return "unreadable";
    case ErrorCode::not_an_artifact: return "not_an_artifact";
    case ErrorCode::bad_checksum: return "bad_checksum";
    case ErrorCode::newer_format: return "newer_format";
    case ErrorCode::malformed_artifact: return "malformed_artifact";
    case ErrorCode::no_image: return "no_image";
    case ErrorCode::ptx_too_new: return "ptx_too_new";
    case ErrorCode::jit_failed: return "jit_failed";
    case ErrorCode::mixed_builds: return "mixed_builds";
    case ErrorCode::header_mismatch: return "header_mismatch";
    case ErrorCode::argument_count: return "argument_count";
    case ErrorCode::argument_type: return "argument_type";
    case ErrorCode::element_type: return "element_type";
    case ErrorCode::struct_mismatch: return "struct_mismatch";
    case ErrorCode::scalar_range: return "scalar_range";
    case ErrorCode::const_buffer: return "const_buffer";
    case ErrorCode::extent: return "extent";
    case ErrorCode::null_pointer: return "null_pointer";
    case ErrorCode::misaligned: return "misaligned";
    case ErrorCode::host_pointer: return "host_pointer";
    case ErrorCode::moved_from: return "moved_from";
    case ErrorCode::wrong_device: return "wrong_device";
    case ErrorCode::wrong_context: return "wrong_context";
    case ErrorCode::wrong_stream: return "wrong_stream";
    case ErrorCode::requirement: return "requirement";
    case ErrorCode::overflow: return "overflow";
    case ErrorCode::division_by_zero: return "division_by_zero";
    case ErrorCode::negative_extent: return "negative_extent";
    case ErrorCode::out_of_range: return "out_of_range";
    case ErrorCode::unknown_variable: return "unknown_variable";
    case ErrorCode::variable_size: return "variable_size";
    case ErrorCode::overlap: return "overlap";
    case ErrorCode::tensor_map: return "tensor_map";
    case ErrorCode::array_layout: return "array_layout";
    case ErrorCode::no_variant: return "no_variant";
    case ErrorCode::ambiguous_variant: return "ambiguous_variant";
    case ErrorCode::shape: return "shape";
    case ErrorCode::missing_geometry: return "missing_geometry";
    case ErrorCode::grid_size: return "grid_size";
    case ErrorCode::block_size: return "block_size";
    case ErrorCode::launch_bounds: return "launch_bounds";
    case ErrorCode::registers: return "registers";
    case ErrorCode::cluster_size: return "cluster_size";
    case ErrorCode::shared_memory: return "shared_memory";
    case ErrorCode::no_driver: return "no_driver";
    case ErrorCode::no_device: return "no_device";
    case ErrorCode::unsupported: return "unsupported";
    case ErrorCode::out_of_memory: return "out_of_memory";
    case ErrorCode::capture: return "capture";
    case ErrorCode::device_fault: return "device_fault";
    case ErrorCode::device_reset: return "device_reset";
    case ErrorCode::forked: return "forked";
    case ErrorCode::driver: return "driver";
    case ErrorCode::cublas: return "cublas";
  }
  return "unknown";
}

}  // namespace kbuild
