#pragma once

// A template is instantiated once, with what is declared at that point, and the result then stands.
// So code that no kernel uses can still decide what a kernel means:
//
//   struct A;
//   static_assert(!is_complete<A>);           // an early use
//   struct A {};                              // a late declaration
//   __global__ void k(int* o) { *o = is_complete<A>; }    // 0, but 1 without the assertion
//
// A declaration is late if it changes what a name already meant: it completes a class, specializes
// a template, or adds an overload that a template may look for. Its early uses are the code before
// it that leads both to that name and to some template. A slice that has the one keeps the others.

#include <llvm/ADT/DenseMap.h>

#include <vector>

#include "source/slice/outline.hpp"

namespace kbuild::tool::slice {

class Order {
 public:
  static constexpr std::uint32_t no_body = UINT32_MAX;

  /// One function body of an entry, or the rest of the entry.
  struct Part {
    EntryId entry;
    std::uint32_t body;
  };
  /// How far each name has been searched for, so that one slice's searches repeat nothing.
  using Progress = llvm::DenseMap<std::pair<Word, unsigned>, EntryId>;

  explicit Order(const Outline& outline);

  /// Nothing unless the entry is late. Searches are quickest from the last entry to the first.
  std::vector<Part> early_uses(EntryId id, Progress& progress) const;

 private:
  /// A part of the user's text that spells a name, or an operator's first token.
  struct Mention {
    Part part;
    /// Using the entry's own name has the compiler look at this part at once.
    bool is_eager;
    /// And there a template calls it, with arguments that are not known yet.
    bool is_dependent_call;
  };
  struct Search {
    Word name;
    bool only_dependent_calls;
  };

  void index(EntryId id, std::vector<bool>& leads_to_template);
  bool uses_template(Index at, const std::vector<bool>& leads_to_template) const;
  bool completes(EntryId id, Word name) const;
  std::vector<Search> changes_by(EntryId id) const;

  const Outline& outline_;
  const Tokens& tokens_;
  std::vector<llvm::SmallVector<Mention, 0>> mentions_;  // by word, in the order of the text
  std::vector<bool> is_generic_;                         // by entry
  std::vector<bool> uses_template_;                      // by entry
};

}  // namespace kbuild::tool::slice
