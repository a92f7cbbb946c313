#pragma once

#include "call.hpp"

namespace kbuild::python {

/// The C++ side of a kbuild.Family.
class FamilyCallable {
 public:
  /// `kernels` are the variants as kbuild.Kernel, and `axes` maps each keyword to its axis.
  FamilyCallable(const Family& family, nb::list kernels, nb::dict axes);

  /// Gives the variant's position. Without `launches`, arrays only describe buffers.
  std::size_t call(nb::handle args, nb::handle kwargs, bool launches) const;

 private:
  void read_named(nb::handle kwargs, std::pmr::vector<NamedValue>& named) const;
  const Callable& callable(std::size_t variant) const { return *callables_[variant]; }

  Family family_;
  const detail::FamilyState& state_;
  nb::list kernels_;
  nb::dict axes_;
  std::vector<const Callable*> callables_;
  // A form is a list of parameter types, which decides how Python's values are read.
  std::vector<std::size_t> forms_;    // the first variant of each
  std::vector<std::size_t> form_of_;  // by variant
};

}  // namespace kbuild::python
