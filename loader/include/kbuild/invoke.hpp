#pragma once

// Runs a kernel on host data, with arguments chosen at run time: for tests and tools.

#include <concepts>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "kbuild/kbuild.hpp"
#include "kbuild/tensor.hpp"

namespace kbuild {
namespace detail {
struct Composite;
}

/// A buffer for the kernel to fill. It starts poisoned, so elements that are never written show.
struct Output {
  std::optional<Shape> shape{};  ///< from the contract's extent, if not given
  const Type* type = nullptr;    ///< the parameter's element type, if not given
};

/// A scalar or `nullptr`, a tensor to upload, an output, or what a static function here makes.
class HostArgument {
 public:
  HostArgument(Tensor tensor) : value_(std::move(tensor)) {}
  HostArgument(Output output) : value_(std::move(output)) {}
  template <class T>
  requires(!std::same_as<std::remove_cvref_t<T>, Tensor> &&
           !std::same_as<std::remove_cvref_t<T>, Output> &&
           !std::same_as<std::remove_cvref_t<T>, HostArgument>) HostArgument(T&& scalar)
      : value_(Argument(std::forward<T>(scalar))) {}

  /// A member's path below its parameter, as in "sizes[1]" or "inner.n", and its value.
  using Member = std::pair<std::string, HostArgument>;
  /// A struct, member by member. Each must be given, unless it may be null or the rest is zero.
  KBUILD_API static HostArgument members(std::vector<Member> given, bool rest_is_zero = false);
  /// The same memory as another buffer of the call, by its name or path.
  KBUILD_API static HostArgument same_as(std::string name);
  /// A tensor map of a `Tensor` or an `Output`, whose shape serves where the options give none.
  KBUILD_API static HostArgument tensor_map(HostArgument buffer, TensorMapOptions options);

  const std::variant<Argument, Tensor, Output>& value() const noexcept { return value_; }

 private:
  friend detail::Access;
  std::variant<Argument, Tensor, Output> value_;
  std::shared_ptr<const detail::Composite> composite_;
};

using HostArguments = std::vector<HostArgument>;

struct InvokeOptions {
  LaunchOptions launch{};
  /// Watched bytes on each side of every buffer; rounded up to a multiple of 256.
  std::size_t guard_bytes = 4096;
};

struct ValidatedCall {
  LaunchOptions launch;  ///< with the contract's geometry filled in
  /// For each argument that is a buffer, with its shape and type filled in.
  std::vector<std::optional<Output>> buffers;
};

/// The checks of `invoke` that need no GPU. It throws as a launch would.
KBUILD_API ValidatedCall validate(const Signature& signature, const HostArguments& arguments,
                                  const LaunchOptions& options = {});

struct KBUILD_API Invocation {
  /// A buffer that the kernel may write.
  struct Result {
    std::size_t argument;
    std::string name;  ///< the parameter's, else "arg1" for the first; for a member, its path
    Tensor tensor;
  };
  /// Something that the kernel did wrong without faulting.
  struct Finding {
    enum class Kind { out_of_bounds_write, unwritten_output, restricted_overlap };
    Kind kind;
    std::size_t argument;
    std::string message;
  };

  /// "arg1" always stands for the first parameter. Throws where there is no such result.
  const Tensor& operator[](const std::string& name) const;

  std::vector<Result> results;
  std::vector<Finding> findings;
};

/// Validates, uploads, launches and downloads. Where an output still holds its poison, the kernel
/// runs a second time with another, since the first may be what it wrote.
KBUILD_API Invocation invoke(const Kernel& kernel, StreamView stream,
                             const HostArguments& arguments, const InvokeOptions& options = {});

/// Names the first bit that differs between two invocations' results; nothing where none does.
KBUILD_API std::optional<std::string> first_difference(const Invocation& actual,
                                                       const Invocation& expected);

/// Invokes the kernel `runs` times on the same inputs, and names the first difference.
KBUILD_API std::optional<std::string> find_instability(const Kernel& kernel, StreamView stream,
                                                       const HostArguments& arguments, int runs,
                                                       const InvokeOptions& options = {});

struct Timing {
  int samples = 0;
  double median_microseconds = 0;
  double p10_microseconds = 0;
  double p90_microseconds = 0;
  std::size_t buffer_bytes = 0;  ///< each buffer counted once
};

/// Times launches on the device, after a warm-up. The buffers are uploaded only once.
KBUILD_API Timing time_kernel(const Kernel& kernel, StreamView stream,
                              const HostArguments& arguments, const InvokeOptions& options = {});

}  // namespace kbuild
