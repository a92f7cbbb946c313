#pragma once

// The structs and enums that kernels take, as the compiler's debug information describes them.
//
// That gives a struct's members, but not its namespace or alignment, and for a struct behind a
// pointer only its name. So each struct met on the way is asked about in a further round, by the
// path that leads to it.

#include <deque>
#include <map>
#include <set>

#include "artifacts/canonical.hpp"
#include "backend/compiler.hpp"
#include "package/reflect/dwarf.hpp"

namespace kbuild::tool {

/// A type without its typedefs and qualifiers.
struct BareType {
  static BareType of(const Die* type);

  const Die* die = nullptr;  ///< null for void
  bool is_const = false;
  bool is_volatile = false;

  bool is(llvm::dwarf::Tag tag) const { return die != nullptr && die->tag == tag; }
  bool is_struct() const;
};

class TypeGraph {
 public:
  /// What is known of a struct or an enum.
  struct Facts {
    const Die* die = nullptr;  ///< a complete one, if there is any
    std::string name;          ///< canonical; one of unknown scope begins with `?::`
    std::uint32_t align = 1;
  };

  /// Asks about a struct, a union or an enum.
  void add_root(const artifacts::Term& type);
  llvm::Error learn(Translation& translation);

  /// Null where the compiler did not describe it.
  const Die* root(const artifacts::Term& type) const;
  /// Of a root; its size is 0 there too.
  artifacts::Layout layout_of(const artifacts::Term& type) const;
  Facts facts_of(const Die* type) const;

 private:
  struct Inquiry {
    std::string root;  ///< as C++
    std::string path;  ///< an expression over `p`, which points to a root
    const Die* seen;   ///< null for a root
  };

  Expected<Dies> ask(Translation& translation, const std::vector<Inquiry>& inquiries) const;
  void take_answers(const Dies& dies, const std::vector<Inquiry>& inquiries);
  void explore_members(const Die& type, const Inquiry& place, int depth);
  void explore(BareType type, Inquiry place, int depth);

  std::deque<Dies> rounds_;
  std::vector<Inquiry> open_;
  std::map<std::string, const Die*> roots_;  // by C++ spelling
  std::map<const Die*, std::string> names_;
  std::map<std::string, Facts> by_name_;
  std::set<const Die*> explored_;
};

/// Whether a type is CUDA's own, so that its members are no concern of a launch.
bool is_built_in_type(std::string_view name);

/// The prefix of the members that stand for bases, which goes on with the base's mangled type.
inline constexpr std::string_view base_prefix = "__b_";

}  // namespace kbuild::tool
