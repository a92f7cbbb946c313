#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace kbuild::tool {

/// What nvcc's launch stubs say of the kernels, and PTX does not.
struct HostStub {
  struct Kernel {
    std::string symbol;
    std::string address;  ///< C++ for a pointer to it, cast to its type
    static void fields(auto& self, auto& visit) { visit(self.symbol, self.address); }
  };

  static HostStub parse(std::string_view text);
  void append(const HostStub& other);

  std::vector<Kernel> kernels;
  /// Each kernel's symbol as C++ would have it, even where the kernel is `extern "C"`.
  std::vector<std::string> mangled_names;

  static void fields(auto& self, auto& visit) { visit(self.kernels, self.mangled_names); }
};

}  // namespace kbuild::tool
