#pragma once

// PTX as far as splitting needs it: the top-level statements, and which names each one uses.

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "artifacts/canonical.hpp"
#include "artifacts/metadata.hpp"
#include "support/error.hpp"

namespace kbuild::tool::ptx {

struct Symbol {
  enum class Kind : std::uint8_t { kernel, function, variable, shared, dynamic_shared };

  std::string name;
  Kind kind = Kind::function;
  bool is_defined = false;
  bool is_local = false;  ///< not visible to the linker
  std::vector<std::size_t> uses;
  /// It calls through a pointer, or makes one. Such pointers hold only within one module.
  bool has_function_pointers = false;

  // Kernels.
  struct Param {
    artifacts::Layout layout;
    bool is_aggregate = false;
  };
  std::vector<Param> params;
  artifacts::Bounds bounds;

  // Variables.
  std::uint64_t size = 0;
  bool is_managed = false;
  std::string initializer;
};

class Module {
 public:
  static Expected<Module> parse(std::string_view text);

  const std::vector<Symbol>& symbols() const { return symbols_; }
  /// The symbols that `roots` use, at any depth, and themselves. Sorted.
  std::vector<std::size_t> closure(std::vector<std::size_t> roots) const;
  /// A module of these symbols, in their original order, with all that belongs to no symbol.
  std::string print(const std::vector<std::size_t>& symbols) const;

 private:
  static constexpr std::size_t no_symbol = SIZE_MAX;
  struct Statement {
    std::string text;
    std::size_t symbol = no_symbol;
  };

  llvm::Error add(std::string_view text);
  void link_uses();

  std::vector<Statement> statements_;
  std::vector<Symbol> symbols_;
  std::map<std::string, std::size_t, std::less<>> by_name_;
};

}  // namespace kbuild::tool::ptx
