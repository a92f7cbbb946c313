#pragma once

#include <llvm/ADT/ArrayRef.h>
#include <llvm/ADT/DenseMap.h>

#include <memory>
#include <string>
#include <vector>

#include "source/slice/declaration.hpp"
#include "source/slice/provenance.hpp"

namespace kbuild::tool::slice {

/// A position in `Outline::entries`.
using EntryId = std::uint32_t;

/// A namespace as look-up sees it: an inline or unnamed one is part of the one around it.
using Space = std::uint32_t;
inline constexpr Space global_space = 0;
/// For a declaration whose qualifier could lead to any namespace.
inline constexpr Space unknown_space = UINT32_MAX;

/// A pair of braces that holds declarations: `namespace a {` or `extern "C" {`.
struct Block {
  Index begin = 0;
  Index open = 0;
  std::uint32_t parent = 0;
  Space space = global_space;
  /// The first openings of the namespaces that it names, which say whether they are inline.
  llvm::SmallVector<EntryId, 1> first_openings;
};

/// A declaration at namespace scope, in its surroundings.
struct Entry : Declaration {
  std::uint32_t block = 0;
  Space space = global_space;    ///< where its name is found, and where it looks names up
  Word owner = word::none;       ///< the class, for a member that is defined outside it
  std::uint32_t first_body = 0;  ///< the number of its first body among all of the text's
  /// The toolkit's or the standard library's. Any other is called the user's.
  bool is_library = false;
  /// As a kernel or a variable, it is none of the source's own.
  bool is_toolkits = false;
  bool is_annotation = false;  ///< the function that a macro of kernel.cuh writes
  bool is_always_kept = false;
};

/// A preprocessed source, cut into its declarations.
class Outline {
 public:
  static constexpr unsigned max_block_depth = 200;

  /// The error says why the text cannot be sliced safely. The outline keeps views of the text.
  static Expected<std::unique_ptr<Outline>> of(std::string_view text,
                                               llvm::ArrayRef<std::string> standard_folders);

  /// The entries that may declare this name, in their order.
  llvm::ArrayRef<EntryId> named(Word name) const {
    return name + 1 < first_named_.size()
               ? llvm::ArrayRef<EntryId>(by_name_).slice(
                     first_named_[name], first_named_[name + 1] - first_named_[name])
               : llvm::ArrayRef<EntryId>();
  }
  /// Whether all that has this name is a class or an enumeration, and no alias of one.
  bool names_only_classes(Word name) const;
  /// The same for the name at `at` in an entry, where a class of its own namespace hides the rest.
  bool names_class(Index at, const Entry& entry) const;
  /// The namespaces that the identifier at `at` may name, for code in `context`.
  llvm::SmallVector<Space, 2> spaces_at(Index at, Space context) const;
  /// All the namespaces that have this name or alias.
  llvm::SmallVector<Space, 2> spaces_named(Word name) const;
  bool encloses(Space outer, Space inner) const;
  /// `a::b::f`, without inline and unnamed namespaces.
  std::string qualified_name(const Entry& entry) const;

  Tokens tokens;
  DeclarationReader reader;
  std::vector<Block> blocks;  ///< the first is the whole text
  std::vector<Entry> entries;
  std::uint32_t body_count = 0;

 private:
  struct SpaceInfo {
    Space parent = global_space;
    Word name = word::none;
    bool is_nominated = false;  ///< by a using-directive anywhere
  };
  /// A name of a namespace: its own, an inline child's, or an alias.
  struct SpaceName {
    Space declared_in;
    Space space;
    EntryId first_opening;
  };
  static constexpr EntryId no_entry = UINT32_MAX;

  explicit Outline(Tokens lexed) : tokens(std::move(lexed)), reader(tokens) {}

  llvm::Error read_block(std::uint32_t block, Index at, Index limit, unsigned depth);
  std::optional<Index> opening_brace(Index at) const;
  void open_block(std::uint32_t parent, Index begin, Index open);
  void read_aliases_and_directives();
  void classify(Entry& entry, Provenance provenance) const;
  void index_names();
  void place(Entry& entry);
  void settle_bodies(Entry& entry) const;
  void keep_after_unknown_pragmas();

  std::vector<SpaceInfo> spaces_{{}};
  llvm::DenseMap<Word, llvm::SmallVector<SpaceName, 1>> space_names_;
  std::vector<std::uint32_t> first_named_;
  std::vector<EntryId> by_name_;
};

}  // namespace kbuild::tool::slice
