#pragma once

#include <optional>
#include <string>
#include <vector>

#include "driver/product.hpp"
#include "compile/session.hpp"

namespace kbuild::tool {

/// A source's place in the cache. Its key covers its own text and how it is compiled, and leads to
/// a few results, each with the inputs that it holds for.
class SourceCache {
 public:
  struct Hit {
    Product product;
    std::vector<Input> inputs;
  };
  struct Miss {
    std::string why;
    bool was_built_before = false;
  };

  SourceCache(Session& session, const Source& source, const std::string& appendix);

  std::optional<Hit> find();
  /// After `find` has found nothing.
  Miss explain_miss() const;
  void store(const Product& product, std::vector<Input> inputs);

 private:
  struct Variant {
    std::vector<Input> inputs;
    Hash product;
    static void fields(auto& self, auto& visit) { visit(self.inputs, self.product); }
  };

  void note_as_latest();

  Session& session_;
  const Source& source_;
  Key key_;
  Hash latest_;  // where the key of this path's last build is kept
  std::vector<Variant> variants_;
};

}  // namespace kbuild::tool
