#pragma once

// PTX as far as splitting needs it: the top-level statements, and which names each one uses.

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringMap.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "artifacts/canonical.hpp"
#include "artifacts/metadata.hpp"
#include "backend/ptx/lines.hpp"
#include "support/error.hpp"

namespace kbuild::tool::ptx {

/// Whether the source itself declares something of this qualified name.
using IsUsers = llvm::function_ref<bool(const std::string&)>;

struct Symbol {
  enum class Kind : std::uint8_t { kernel, function, variable, shared, dynamic_shared };

  std::string name;
  Kind kind = Kind::function;
  bool is_defined = false;
  bool is_local = false;  ///< not visible to the linker
  /// The compiler made it up, or it comes from one of the toolkit's libraries.
  bool is_toolkits = false;
  std::vector<std::size_t> statements;
  std::vector<std::size_t> uses;
  /// It calls through a pointer, or makes one. Such pointers hold only within one module.
  bool has_function_pointers = false;
  bool is_absent = false;  ///< see `slice::cut_body_mark`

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

  /// PTX does not mark constants, so every variable of the user's counts as state. The compiler's
  /// literals and the toolkit's tables are copied into each unit that uses them.
  bool is_state() const { return kind == Kind::variable && is_defined && !is_toolkits; }
};

class Module {
 public:
  static Expected<Module> parse(std::string_view text, IsUsers is_users = nullptr);
  /// Joins the modules of one source's slices. The error says why that could change their meaning.
  static Expected<Module> merge(std::vector<Module> modules);

  const std::vector<Symbol>& symbols() const { return symbols_; }
  const Symbol* find(std::string_view name) const;
  /// The symbols that `roots` use, at any depth, and themselves. Sorted.
  std::vector<std::size_t> closure(std::vector<std::size_t> roots) const;
  /// A kernel's bounds, with what its instructions and those of its callees add to them.
  artifacts::Bounds whole_bounds(std::size_t kernel) const;
  /// A module of these symbols, in their original order, with all that belongs to no symbol.
  std::string print(const std::vector<std::size_t>& symbols) const;

 private:
  static constexpr std::size_t no_symbol = SIZE_MAX;
  struct Statement {
    std::string text;
    std::size_t symbol = no_symbol;
  };

  class Merger;

  llvm::Error add(std::string_view text, IsUsers is_users);
  void append(Statement statement);
  void link_uses();

  LineTables line_tables_;
  std::vector<Statement> statements_;
  std::vector<Symbol> symbols_;
  llvm::StringMap<std::size_t> by_name_;
  std::vector<std::size_t> common_statements_;  // those that every part of the module needs
};

}  // namespace kbuild::tool::ptx
