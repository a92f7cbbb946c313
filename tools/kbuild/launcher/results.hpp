#pragma once

#include "engine/manifest.hpp"
#include "launcher/preprocess.hpp"

namespace kbuild::tool::launcher {

/// All that a command gives, as the cache keeps it.
struct Result {
  std::string bytes;
  std::string messages;  ///< as `Places::masked` gives them
  std::vector<Dependency> dependencies;
  /// Folders whose paths are in the output, as a library's are through `__FILE__`.
  std::vector<View::Link> recorded;
  std::string locale;
  std::uint64_t milliseconds = 0;  ///< that it takes with nothing in the cache

  static void fields(auto& self, auto& visit) {
    visit(self.bytes, self.messages, self.dependencies, self.recorded, self.locale,
          self.milliseconds);
  }
};

/// The short cut past all of a command's steps. A result is kept under one of two keys: with view
/// paths, for any checkout, or with this command's own, where the output depends on them.
class Results {
 public:
  explicit Results(Work& work);

  std::optional<Done<Result>> find();
  /// After `find` has found nothing.
  const std::string& why_missed() const { return why_missed_; }
  /// Keeps nothing if a file may have changed since `started`.
  void store(const Result& result, std::int64_t started);

 private:
  Manifest manifest(const Key& key, bool is_shared, Snapshot& snapshot) const;
  bool fits(const Result& result) const;

  Work& work_;
  Key portable_, own_;
  std::string why_missed_;
};

}  // namespace kbuild::tool::launcher
