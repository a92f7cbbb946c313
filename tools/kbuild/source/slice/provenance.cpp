#include "source/slice/provenance.hpp"

#include <llvm/ADT/DenseMap.h>

#include "engine/view.hpp"
#include "support/files.hpp"

namespace kbuild::tool::slice {
namespace {

/// The `cub`, `thrust` and `cuda` folders from which a library's own version header was read.
std::vector<std::string> cccl_folders(const Tokens& tokens) {
  std::vector<std::string> folders;
  for (const Marker& marker : tokens.markers) {
    for (const std::string_view header :
         {"/cub/version.cuh", "/thrust/version.h", "/cuda/std/__cccl/version.h",
          "/cuda/std/detail/__config"}) {
      if (!marker.found_at.ends_with(header)) continue;
      const std::size_t end = marker.found_at.size() - header.size() + header.find('/', 1);
      folders.emplace_back(marker.found_at.substr(0, end));
    }
  }
  return folders;
}

bool is_in_any(llvm::ArrayRef<std::string> folders, std::string_view path) {
  return llvm::any_of(folders,
                      [&](const std::string& folder) { return stays_below(folder, path); });
}

}  // namespace

Provenances::Provenances(const Tokens& tokens, llvm::ArrayRef<std::string> standard_folders)
    : tokens_(tokens) {
  const std::vector<std::string> cccl = cccl_folders(tokens);
  const auto provenance_of = [&](std::string_view path) {
    if (View::is_toolkit(path)) return Provenance::toolkit;
    if (is_in_any(standard_folders, path)) return Provenance::standard_library;
    return is_in_any(cccl, path) ? Provenance::copy_of_cccl : Provenance::users;
  };
  // The markers of one reading of a file share one view of its path.
  llvm::DenseMap<const char*, Provenance> known;
  by_marker_.reserve(tokens.markers.size());
  for (const Marker& marker : tokens.markers) {
    const auto [position, is_new] = known.try_emplace(marker.found_at.data());
    if (is_new) position->second = provenance_of(marker.found_at);
    by_marker_.push_back(position->second);
  }
}

Provenance Provenances::at(Index token) const {
  const Marker& marker = tokens_.marker_at(tokens_.at(token).offset);
  return by_marker_[static_cast<std::size_t>(&marker - tokens_.markers.data())];
}

}  // namespace kbuild::tool::slice
