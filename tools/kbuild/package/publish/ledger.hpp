#pragma once

#include <map>
#include <string>

#include "support/error.hpp"

namespace kbuild::tool {

/// Which files in a package's folder are kbuild's, and whose. A whole file says so itself; the
/// ledger remembers it for those that are later damaged, and saves reading the rest. It is kept in
/// the folder, and holds nothing that depends on where that is or on the builds before.
class Ledger {
 public:
  struct Entry {
    std::string file;
    std::string module;  ///< empty for a unit
    std::string unit;    ///< the unit file that an artifact refers to

    static void fields(auto& self, auto& visit) { visit(self.file, self.module, self.unit); }
  };

  /// Lists only regular files that are there, so no name in it leads anywhere else.
  static Ledger read(const std::string& folder, const std::string& package);
  /// Takes each entry from its file again, unless that is damaged.
  void refresh(const std::string& folder);
  llvm::Error write(const std::string& folder, const std::string& temporary) const;

  /// Whether a file still looks like one of kbuild's, whole or not.
  static bool bears_our_marks(const std::string& path);

  std::map<std::string, Entry> entries;
};

}  // namespace kbuild::tool
