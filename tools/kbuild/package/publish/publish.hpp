#pragma once

#include <set>
#include <string>
#include <vector>

#include "artifacts/metadata.hpp"
#include "package/publish/ledger.hpp"
#include "package/publish/origins.hpp"
#include "support/files.hpp"
#include "support/names.hpp"

namespace kbuild::tool {

/// All that a source should have in its package's folder.
struct Publication {
  struct File {
    std::string name;
    std::string bytes;
    std::string unit;  ///< the unit file that it refers to, if any
  };

  std::string module;
  std::vector<File> units;
  std::vector<File> artifacts;
  std::vector<std::string> kept;  ///< artifacts that stay as they are, if they exist
};

/// Changes a package's folder, whose lock it holds. Each file is replaced by a rename, in an order
/// that leaves a reader an old artifact, a new one or a failure report.
class Publisher {
 public:
  /// `modules` are those of this build.
  static Expected<Publisher> open(const std::string& out_dir, const std::string& package,
                                  std::set<std::string> modules);

  /// Removes what came from any other module.
  llvm::Error prune();
  /// Removes the other modules whose sources were below one of these folders, and are gone. Gives
  /// those sources.
  Expected<std::vector<std::string>> remove_gone(const std::vector<std::string>& source_folders);
  /// Notes where a module comes from. Unless `replaces`, that fails while the folder has it from
  /// another source that is still there.
  llvm::Error claim(const std::string& module, const std::string& source, bool replaces);
  llvm::Error publish(const Publication& publication);
  /// Replaces a module's artifacts by a report for the loader.
  llvm::Error publish_failure(const std::string& module, const std::string& report);
  llvm::Error finish();

  /// The files of this build's modules.
  NameSet own_files() const;

  /// A module's kernels that are in the folder now, and that the publication would remove.
  std::vector<artifacts::KernelInfo> leaving(const Publication& publication) const;

 private:
  Publisher(std::string folder, Descriptor lock, Ledger ledger, std::set<std::string> modules);

  llvm::Error check_free(const std::string& file, const std::string& module) const;
  llvm::Error write(const Publication::File& file, const std::string& module);
  void forget_empty_modules();
  llvm::Error remove_if(llvm::function_ref<bool(const Ledger::Entry&)> is_unwanted);

  std::string folder_;
  std::string temporary_;
  Descriptor lock_;
  Ledger ledger_;
  Origins origins_;
  std::set<std::string> modules_;
  std::set<std::string> reports_;
};

}  // namespace kbuild::tool
