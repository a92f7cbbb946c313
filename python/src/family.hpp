#pragma once

#include "call.hpp"

namespace kbuild::python {

/// The C++ side of a kbuild.Family.
class FamilyCallable {
 public:
  /// `kernels` are the variants as kbuild.Kernel, and `axes` maps each keyword to its axis.
  /// `labels` has for each axis the values that a dtype names, by that dtype's name.
  FamilyCallable(const Family& family, nb::list kernels, nb::dict axes, nb::dict labels);

  /// Gives the variant's position. Without `launches`, arrays only describe buffers.
  std::size_t call(nb::handle args, nb::handle kwargs, bool launches) const;
  const Family& family() const { return family_; }
  const Callable& callable(std::size_t variant) const { return *callables_[variant]; }

 private:
  void read_named(nb::handle kwargs, std::pmr::vector<NamedValue>& named) const;
  /// Reads the call as this form does, and gives the variant that then fits.
  std::optional<std::size_t> try_form(std::size_t form, nb::handle args, nb::handle kwargs,
                                      bool launches, std::span<const NamedValue> named,
                                      std::optional<PythonCall>& reading) const;

  Family family_;
  nb::list kernels_;
  nb::dict axes_;
  nb::dict labels_;
  std::vector<const Callable*> callables_;
  // A form is a list of parameter types, which decides how Python's values are read.
  std::vector<std::size_t> forms_;    // the first variant of each
  std::vector<std::size_t> form_of_;  // by variant
  /// No form has a vector, a struct or an enum, as which the same values could be read again.
  bool has_one_reading_ = true;
};

}  // namespace kbuild::python
