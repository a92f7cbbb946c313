#include "blob.hpp"

#include <openssl/evp.h>

#include <array>
#include <fstream>
#include <memory>

namespace kbuild::tool::remote {
namespace {

class Hasher {
 public:
  Hasher() { EVP_DigestInit_ex(state_.get(), EVP_sha256(), nullptr); }

  Hasher& add(std::string_view bytes) {
    EVP_DigestUpdate(state_.get(), bytes.data(), bytes.size());
    size_ += bytes.size();
    return *this;
  }

  Digest finish() {
    constexpr std::string_view digits = "0123456789abcdef";
    std::array<unsigned char, 32> hash{};
    EVP_DigestFinal_ex(state_.get(), hash.data(), nullptr);
    Digest digest{"", size_};
    for (const unsigned char byte : hash) digest.hash += {digits[byte / 16], digits[byte % 16]};
    return digest;
  }

 private:
  std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> state_{EVP_MD_CTX_new(), EVP_MD_CTX_free};
  std::uint64_t size_ = 0;
};

}  // namespace

Digest digest_of(std::string_view bytes) { return Hasher().add(bytes).finish(); }

Digest digest_of_file(const std::string& path) {
  Hasher hasher;
  std::ifstream file(path, std::ios::binary);
  std::string piece(1 << 18, '\0');
  while (file.read(piece.data(), std::ssize(piece)).gcount() > 0)
    hasher.add({piece.data(), static_cast<std::size_t>(file.gcount())});
  return file.eof() ? hasher.finish() : Digest{};
}

api::Digest to_api(const Digest& digest) {
  api::Digest converted;
  converted.set_hash(digest.hash);
  converted.set_size_bytes(static_cast<std::int64_t>(digest.size));
  return converted;
}

Digest from_api(const api::Digest& digest) {
  return {digest.hash(), static_cast<std::uint64_t>(digest.size_bytes())};
}

}  // namespace kbuild::tool::remote
