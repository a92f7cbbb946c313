#pragma once

// The remote's counterpart of `SourceCache`, which saves a new checkout the preprocessor too.
//
// A source has two entries. The first, under its text, flags and programs, lists the paths that its
// last build looked at. The second, under all that and what is at those paths, is the result.

#include "cache/manifest.hpp"
#include "compile/compiler.hpp"
#include "driver/product.hpp"

namespace kbuild::tool {

class SharedSources {
 public:
  /// What decides a source's result, besides the files that it reads.
  struct Subject {
    const Context& context;
    Compiler& compiler;
    const Source& source;
    const Key& key;
  };

  std::optional<Manifest::Hit<Product>> find(const Subject& subject);
  void store(const Subject& subject, const Product& product, const std::vector<Input>& inputs);

 private:
  /// Nothing where the source cannot be shared.
  std::optional<std::string> key_of_paths(const Subject& subject);
  std::string key_of_result(const Subject& subject, std::string key,
                            const std::vector<std::string>& paths);
  const std::string& digest_of(const Snapshot::File& file);

  Memo<std::string> digests_;
};

}  // namespace kbuild::tool
