#pragma once

#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "kbuild/kernel.hpp"

namespace kbuild {

/// The value that a call wants along one of a family's `select` axes: `{"D", 64}`. Text names a
/// type or an enumerator, as in `{"Sum", "f32"}`. It keeps views of the strings.
struct NamedValue {
  template <class T>
  requires(std::is_integral_v<T> ||
           std::is_enum_v<T>) constexpr NamedValue(std::string_view its_axis, T value)
      : axis(its_axis), number(static_cast<std::int64_t>(value)) {}
  constexpr NamedValue(std::string_view its_axis, std::string_view value)
      : axis(its_axis), text(value) {}

  std::string_view axis;
  std::int64_t number = 0;
  std::string_view text;  ///< empty for a number
};

namespace detail {

/// Only ever a parameter: `{{"D", 64}}`, or a list put together at run time.
struct Selection {
  Selection(std::initializer_list<NamedValue> list) : values(list) {}
  template <class List>
  requires std::is_convertible_v<const List&, std::span<const NamedValue>> Selection(
      const List& list)
      : values(list) {}

  std::span<const NamedValue> values;
};

}  // namespace detail

/// The variants of one KBUILD_FAMILY. Copies share it, any thread may use it, and it outlives its
/// Loader. A variant's code goes to the driver when it is first launched.
class KBUILD_API Family {
 public:
  /// Empty until one is assigned.
  Family() = default;

  /// Chooses a variant and launches it, with the checks of `Kernel::launch`.
  template <class... Args>
  KBUILD_LOCAL void launch(StreamView stream, Args&&... args) const {
    detail::with_arguments([&](auto list) { launch_list({}, nullptr, stream, list); }, args...);
  }
  template <class... Args>
  KBUILD_LOCAL void launch(const LaunchOptions& options, StreamView stream, Args&&... args) const {
    detail::with_arguments([&](auto list) { launch_list({}, &options, stream, list); }, args...);
  }
  template <class... Args>
  KBUILD_LOCAL void launch(detail::Selection named, StreamView stream, Args&&... args) const {
    detail::with_arguments([&](auto list) { launch_list(named.values, nullptr, stream, list); },
                           args...);
  }
  template <class... Args>
  KBUILD_LOCAL void launch(detail::Selection named, const LaunchOptions& options, StreamView stream,
                           Args&&... args) const {
    detail::with_arguments([&](auto list) { launch_list(named.values, &options, stream, list); },
                           args...);
  }

  /// The variant that such a launch would take. See `Argument::describe_buffer`.
  template <class... Args>
  KBUILD_LOCAL const Kernel& choose(detail::Selection named, Device device, Args&&... args) const {
    return *detail::with_arguments(
        [&](auto list) { return &choose_list(named.values, device, list); }, args...);
  }

  /// `pkg::mod::fn`.
  const std::string& name() const;
  /// In the order of the source.
  const std::vector<Kernel>& variants() const;
  /// Loads now every variant that this device can run.
  void prepare(Device device) const;

 private:
  friend detail::Access;
  void launch_list(std::span<const NamedValue> named, const LaunchOptions* options,
                   const StreamView& stream, std::span<const Argument> args) const;
  const Kernel& choose_list(std::span<const NamedValue> named, Device device,
                            std::span<const Argument> args) const;

  detail::Shared<const detail::FamilyState> state_;
};

}  // namespace kbuild
