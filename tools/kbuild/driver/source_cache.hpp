#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cache/manifest.hpp"
#include "compile/context.hpp"
#include "driver/product.hpp"

namespace kbuild::tool {

/// The short cut past all of a source's steps, for when none of the files that it read has changed.
class SourceCache {
 public:
  struct Miss {
    std::string why;
    bool was_built_before = false;
  };

  /// `programs` has the fields that identify the back end and the assembler.
  SourceCache(const Context& context, Key programs, const Source& source,
              const std::string& appendix);

  std::optional<Manifest::Hit<Product>> find();
  /// After `find` has found nothing.
  Miss explain_miss() const;
  void store(const Product& product, std::vector<Input> inputs);
  const Key& key() const { return key_; }

 private:
  Manifest manifest() const;
  void note_as_latest();

  const Context& context_;
  const Source& source_;
  Key key_;
  Hash latest_;  // where the key of this path's last build is kept
};

}  // namespace kbuild::tool
