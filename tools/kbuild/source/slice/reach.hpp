#pragma once

#include <llvm/ADT/BitVector.h>
#include <llvm/ADT/DenseSet.h>

#include <tuple>
#include <vector>

#include "source/slice/conditions.hpp"
#include "source/slice/order.hpp"
#include "source/slice/uses.hpp"

namespace kbuild::tool::slice {

/// What each entry uses and asks, worked out when it is first reached and shared by all slices.
class Links {
 public:
  explicit Links(const Outline& outline);

  const Outline& outline() const { return outline_; }
  const Order& order() const { return order_; }
  /// Those outside its function bodies.
  const std::vector<Use>& uses_of(EntryId id);
  const std::vector<Use>& uses_of(EntryId id, std::size_t body);
  const Condition& condition(EntryId id);

 private:
  const Outline& outline_;
  Order order_;
  std::vector<std::vector<Use>> entry_uses_;
  std::vector<std::vector<Use>> body_uses_;
  llvm::DenseMap<EntryId, Condition> conditions_;
};

/// A set of entries that is closed under use: a slice, before it is printed. A copy grows apart.
///
/// An entry of the user's stays if kept text spells any name that it may declare, in whatever
/// scope. An entry of a library must also be in sight of that text, and meet its `Condition`. That
/// turns on facts about the whole slice, so until they hold, the entry waits.
class Reach {
 public:
  /// Starts with what every slice holds. `bodies` tells, by number, which function bodies come with
  /// their entries; the others are cut.
  Reach(Links& links, llvm::BitVector bodies);

  void keep(EntryId id);
  /// With its bodies, whatever was said of them at the start.
  void keep_whole(EntryId id);
  void use(const std::vector<Use>& uses);

  const llvm::BitVector& entries() const { return entries_; }
  bool has_body(const Entry& entry, std::size_t body) const {
    return bodies_[entry.first_body + body];
  }
  /// For a kernel template whose body is there only as an early use; see `Order`. The compiler must
  /// read it, but need not instantiate it.
  bool is_dormant(EntryId id) const { return dormant_.count(id) != 0; }
  /// In tokens.
  std::size_t size() const { return size_; }
  /// Whether it needs the code of a kernel as an early use; see `Order`.
  bool has_early_kernel() const { return has_early_kernel_; }

 private:
  /// Something that has become true of the slice, and that entries may wait for.
  struct Fact {
    enum Kind : std::uint8_t {
      declares,         ///< a name
      enters,           ///< a namespace, whose using-directives then count
      opens,            ///< a namespace, by a using-directive
      has_type_of,      ///< a namespace, whose functions arguments can then find
      converts_to_any,  ///< of nothing
    };
    Kind kind;
    std::uint32_t subject = 0;

    std::uint64_t number() const { return std::uint64_t{kind} << 32 | subject; }
  };
  struct Offer {
    EntryId id;
    bool ignores_types = false;
  };

  bool holds(Fact fact) const { return facts_.count(fact.number()) != 0; }
  void establish(Fact fact);
  void offer_when(Fact fact, Offer offer);
  void follow(const std::vector<Use>& uses);
  void follow(const Use& use);
  void consider(Offer offer);
  void add(EntryId id);
  void add_body(EntryId id, std::size_t body);
  void restore_body(EntryId id, std::size_t body);
  void keep_early_uses();
  void settle();

  Links* links_;
  const Outline* outline_;
  llvm::BitVector entries_;
  llvm::BitVector bodies_;
  // LLVM 14 hashes only the low half of a 64-bit key, so the parts are not packed into one.
  llvm::DenseSet<std::tuple<Word, Space, unsigned, std::uint32_t>> followed_;
  llvm::DenseSet<std::uint64_t> facts_;
  llvm::DenseMap<std::uint64_t, llvm::SmallVector<Offer, 2>> waiting_;
  std::vector<Offer> offers_;
  std::vector<EntryId> unordered_;  // added, but not yet searched for early uses
  llvm::DenseSet<EntryId> dormant_;
  Order::Progress searched_;
  bool has_early_kernel_ = false;
  std::size_t size_ = 0;
};

}  // namespace kbuild::tool::slice
