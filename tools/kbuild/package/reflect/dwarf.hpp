#pragma once

// Reads the debug information that a compiler writes into PTX. LLVM's reader takes only object
// files, and is no part of its support library.

#include <llvm/BinaryFormat/Dwarf.h>

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace kbuild::tool {

/// What DWARF calls a debugging information entry, with the attributes that describe types.
struct Die {
  llvm::dwarf::Tag tag{};
  std::string name;
  std::string linkage_name;
  const Die* type = nullptr;  ///< null for void
  std::vector<const Die*> children;
  std::map<llvm::dwarf::Attribute, std::int64_t> numbers;

  std::optional<std::int64_t> find(llvm::dwarf::Attribute attribute) const;
  /// 0 where it is absent.
  std::uint64_t number(llvm::dwarf::Attribute attribute) const {
    return static_cast<std::uint64_t>(find(attribute).value_or(0));
  }
};

/// By offset. Empty where the PTX has none, or any that this reader does not understand.
using Dies = std::map<std::uint64_t, Die>;
Dies read_dwarf(std::string_view ptx);

}  // namespace kbuild::tool
