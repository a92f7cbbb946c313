#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "engine/key.hpp"
#include "support/memo.hpp"

namespace kbuild::tool {

/// What is at a path. Contents are compared, never times.
struct FileState {
  enum class Kind : std::uint8_t { missing, folder, file, last = file };

  Kind kind = Kind::missing;
  Hash contents;

  friend bool operator==(const FileState&, const FileState&) = default;
  static void fields(auto& self, auto& visit) { visit(self.kind, self.contents); }
};

/// The files as this build first saw them. Each is read once, however many sources include it.
class Snapshot {
 public:
  struct File {
    FileState state;
    std::string_view text;
    std::shared_ptr<const void> storage;  // of the text
    std::string stamp;                    // changes with any write, even one that is later undone
    std::size_t size = 0;
    std::int64_t changed_at = 0;
    std::int64_t modified_at = 0;
    std::int64_t seen_at = 0;

    bool exists() const { return state.kind == FileState::Kind::file; }
  };

  /// Where only states are compared, it is quicker to keep no texts.
  explicit Snapshot(bool keeps_texts = true) : keeps_texts_(keeps_texts) {}

  const File& get(const std::string& path);

  /// What is at a path, by SHA-256, for keys that other machines share.
  const std::string& strong_digest(const std::string& path);

  /// Whether a compiler that started at `since` and has ended must have read what `get` gives.
  bool held_still(const std::string& path, std::int64_t since);

  /// The time, in the nanoseconds that file systems use.
  static std::int64_t now();
  /// The earliest time that a file can get from here on, as their clock lags a little.
  static std::int64_t next_file_time();
  /// When a name's file, folder or link was last written or moved. Nothing if there is none.
  static std::optional<std::int64_t> last_change(const std::string& path);

 private:
  bool keeps_texts_;
  Memo<File> files_;
  Memo<std::string> strong_digests_;
};

}  // namespace kbuild::tool
