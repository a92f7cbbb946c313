#pragma once

#include <map>
#include <string>
#include <string_view>

#include "engine/remote/protocol.hpp"
#include "execution.pb.h"

namespace kbuild::tool::remote {

namespace api = ::build::bazel::remote::execution::v2;

Digest digest_of(std::string_view bytes);
/// A file that cannot be read has no hash.
Digest digest_of_file(const std::string& path);

api::Digest to_api(const Digest& digest);
Digest from_api(const api::Digest& digest);

/// Bytes under their digests, which is how the server's storage names them.
struct Blobs : std::map<Digest, std::string> {
  api::Digest add(std::string bytes) {
    const Digest digest = digest_of(bytes);
    emplace(digest, std::move(bytes));
    return to_api(digest);
  }
};

}  // namespace kbuild::tool::remote
