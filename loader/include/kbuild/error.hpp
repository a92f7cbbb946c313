#pragma once

#include <stdexcept>
#include <string>
#include <vector>

#include "kbuild/detail/visibility.hpp"

namespace kbuild {

/// docs/errors.md gives the remedy for each. The numbers are stable.
enum class ErrorCode {
  // Finding and loading a kernel.
  compile_failed = 100,
  unknown_name,
  not_built,
  unreadable,
  not_an_artifact,
  bad_checksum,
  newer_format,
  malformed_artifact,
  no_image,
  ptx_too_new,
  jit_failed,
  mixed_builds,
  header_mismatch,

  // The arguments of a call.
  argument_count = 200,
  argument_type,
  element_type,
  struct_mismatch,
  scalar_range,
  const_buffer,
  extent,
  null_pointer,
  misaligned,
  host_pointer,
  moved_from,
  wrong_device,
  wrong_context,
  wrong_stream,
  requirement,
  overflow,
  division_by_zero,
  negative_extent,
  out_of_range,
  unknown_variable,
  variable_size,
  overlap,
  tensor_map,
  array_layout,
  no_variant,
  ambiguous_variant,
  shape,

  // The geometry of a launch.
  missing_geometry = 300,
  grid_size,
  block_size,
  launch_bounds,
  registers,
  cluster_size,
  shared_memory,

  // The driver and the device.
  no_driver = 400,
  no_device,
  unsupported,
  out_of_memory,
  capture,
  device_fault,
  device_reset,
  forked,
  driver,
  cublas,
};

/// The enumerator's name, such as "element_type".
KBUILD_API const char* to_string(ErrorCode code) noexcept;

/// One thing wrong with a call.
struct Fault {
  ErrorCode code;
  int argument;  ///< counted from 0; -1 where it concerns no single argument
  std::string message;
};

/// Every failure. `what()` is a finished message with the cause and the next step.
class KBUILD_API Error : public std::runtime_error {
 public:
  Error(ErrorCode code, const std::string& message);
  /// A refused call: `heading`, then a line for each fault, of which there is at least one.
  Error(const std::string& heading, std::vector<Fault> faults);

  /// For a refused call, the code of its first fault.
  ErrorCode code() const noexcept { return code_; }
  const std::vector<Fault>& faults() const noexcept { return faults_; }

 private:
  ErrorCode code_;
  std::vector<Fault> faults_;
};

}  // namespace kbuild
