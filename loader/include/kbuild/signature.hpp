#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <type_traits>
#include <vector>

#include "kbuild/argument.hpp"
#include "kbuild/launch_options.hpp"

namespace kbuild {
namespace detail {

/// Calls `use` with the arguments described, unless they are a list of descriptions already.
template <class Use, class... Args>
decltype(auto) with_arguments(Use use, Args&... args) {
  using List = std::span<const Argument>;
  if constexpr (sizeof...(Args) == 0) {
    return use(List{});
  } else if constexpr (sizeof...(Args) == 1 && (std::is_convertible_v<Args&, List> && ...)) {
    return use(List(args...));
  } else {
    const Argument list[] = {Argument(args)...};
    return use(List(list));
  }
}

}  // namespace detail

struct Parameter {
  std::string name;  ///< the contract's, else the source's; empty where neither gives one
  std::string type;  ///< canonical: "const f32*"
  std::size_t size = 0;
  std::size_t align = 0;
  /// What a pointer points to, with size 0 for void and incomplete types; null for a value.
  const Type* element = nullptr;
  bool writable = false;  ///< a pointer to something that is not const
};

/// A kernel's parameters and contract. Nothing here needs a GPU or a driver.
class KBUILD_API Signature {
 public:
  /// `pkg::mod::fn`.
  const std::string& name() const;
  const std::string& contract() const;
  const std::vector<Parameter>& parameters() const;
  /// `demo::blas::saxpy(i32 n, f32 a, const f32* x, f32* y)`.
  std::string to_string() const;

  /// Makes the checks of a launch that need no device, and throws as it would. Gives the options
  /// with the contract's geometry filled in. See `Argument::describe_buffer`.
  template <class... Args>
  KBUILD_LOCAL LaunchOptions check(const LaunchOptions& options, Args&&... args) const {
    return detail::with_arguments([&](auto list) { return check_list(options, list); }, args...);
  }

 private:
  friend detail::Access;
  Signature() = default;
  LaunchOptions check_list(const LaunchOptions& options, std::span<const Argument> args) const;

  detail::Shared<const detail::SignatureState> state_;
};

}  // namespace kbuild
