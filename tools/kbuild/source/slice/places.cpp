// `__builtin_LINE()` gives the line where it stands. But as a default argument it gives the line of
// each call, and so asks for nothing while the function is only declared:
//
//   Place here(int line = __builtin_LINE());   // now `here` is an asking name too
//   void log(Place place = here());            // and so is `log`
//   __global__ void k() { log(); }             // this asks

#include "source/slice/places.hpp"

#include <llvm/ADT/STLExtras.h>

namespace kbuild::tool::slice {
namespace {

class PlaceSearch {
 public:
  PlaceSearch(const Outline& outline, const Reach& reach)
      : outline_(outline),
        tokens_(outline.tokens),
        reach_(reach),
        asks_(tokens_.dictionary.size()) {}

  bool run() {
    for (const char* name :
         {"__builtin_LINE", "__builtin_COLUMN", "__builtin_FILE", "__builtin_source_location"}) {
      if (const Word known = tokens_.dictionary.find(name)) mark(known);
    }
    while (std::exchange(has_grown_, false)) {
      for (const unsigned id : reach_.entries().set_bits()) {
        if (asks(outline_.entries[id])) return true;
      }
    }
    return llvm::any_of(unspelt_names(tokens_.dictionary), [&](Word name) { return asks_[name]; });
  }

 private:
  void mark(Word name) {
    has_grown_ = has_grown_ || !asks_[name];
    asks_[name] = true;
  }

  bool is_asking(const Entry& entry, Index at) const {
    if (!asks_[tokens_[at]] || declarations_.count(at) != 0) return false;
    // The libraries have many a `current`, and always qualify the one that asks.
    return !entry.is_library || tokens_[at - 1] == word::scope || tokens_.spelling(at) != "current";
  }

  /// The name of the function in whose parameters the token at `at` follows a `=`, if any.
  std::optional<Index> function_around(const Entry& entry, Index at) const {
    for (Index open = entry.begin; open < at;) {
      if (tokens_.after(open) <= at) {
        open = tokens_.after(open);
      } else if (tokens_[open] != '(') {
        ++open;
      } else {
        const bool is_declared =
            open - 1 == entry.name_at || outline_.reader.declares_inner_name(open - 1);
        const bool is_default = tokens_.mentions(open, at, '=') && is_identifier(tokens_[open - 1]);
        return is_declared && is_default && entry.kind != Declaration::Kind::variable
                   ? std::optional(open - 1)
                   : std::nullopt;
      }
    }
    return std::nullopt;
  }

  bool asks(const Entry& entry) {
    std::size_t body = 0;
    for (Index at = entry.begin; at < entry.end; ++at) {
      if (body < entry.bodies.size() && at == entry.bodies[body].open) {
        const Index end = tokens_.after(at);
        for (; reach_.has_body(entry, body) && at < end; ++at) {
          if (is_asking(entry, at)) return true;
        }
        at = end - 1;
        ++body;
      } else if (is_asking(entry, at)) {
        const std::optional<Index> name = function_around(entry, at);
        if (!name) return true;
        declarations_.insert(*name);
        mark(tokens_[*name]);
      }
    }
    return false;
  }

  const Outline& outline_;
  const Tokens& tokens_;
  const Reach& reach_;
  std::vector<bool> asks_;  // by word
  llvm::DenseSet<Index> declarations_;
  bool has_grown_ = false;
};

}  // namespace

bool asks_for_its_place(const Outline& outline, const Reach& reach) {
  return PlaceSearch(outline, reach).run();
}

}  // namespace kbuild::tool::slice
