#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "source/scan/headings.hpp"
#include "source/slice/instantiators.hpp"
#include "source/slice/print.hpp"
#include "support/names.hpp"

namespace kbuild::tool::slice {

/// An instantiation of a kernel template, as the census found it.
struct Instance {
  std::string symbol;
  std::string name;     ///< the template's, unqualified
  std::string address;  ///< C++ for a pointer to it
  bool stands_alone = false;
};

/// Some kernels, and every declaration that they can reach.
struct Slice {
  Printed printed;
  llvm::BitVector entries;
  /// What it is there to compile. An instance goes by its symbol, and the rest by qualified name.
  std::vector<std::string> subjects;
  /// A guess at the seconds that it takes to compile.
  double cost = 0;
};

/// Which of the subjects to make slices for.
struct Choice {
  /// Null for all.
  llvm::function_ref<bool(const std::string&)> is_wanted;
  /// Also the whole of each group that reaches a variable, which other kernels might share.
  bool takes_state = false;
};

/// Makes the slices of one preprocessed source. It keeps views of the text, and is for one thread.
class Slicer {
 public:
  /// The error says why the text cannot be sliced safely. `standard_folders` are those of the
  /// host's C++ library.
  static Expected<Slicer> of(std::string_view text, Layout layout,
                             llvm::ArrayRef<std::string> standard_folders = {});

  const Outline& outline() const { return *outline_; }

  /// Whether host code, an annotation or an explicit instantiation may instantiate a template.
  bool needs_census() const { return !instantiators_.roots.empty(); }
  /// That code, with kernels' bodies cut. Compiling it is a quick way to list the instances.
  Slice census();
  /// The census, with every other kernel and annotation as well.
  Slice listing();
  /// All of the user's text with all that it reaches, but for the bodies of the user's kernels. It
  /// has the code of CUB's and Thrust's kernels, which only host code can instantiate.
  Slice all_but_kernels();
  /// The census with the code of these kernel templates, for instances that no text can name.
  Slice with_instances_of(const NameSet& templates);
  /// All kernels, variables and annotations, in groups that depend on nothing but the text. The
  /// error says why they must stay together. A group with nothing chosen stays in the list, empty.
  Expected<std::vector<Slice>> groups(const std::vector<Instance>& instances,
                                      const Choice& choice = {});
  /// All of it in one slice, which needs no census.
  Slice everything();
  /// These entries with their bodies, for the compiler's messages about them.
  Slice with_bodies_of(llvm::ArrayRef<EntryId> entries);
  /// The same for device code, with those of the `instances` that may instantiate it.
  Slice with_code_of(std::vector<EntryId> entries, const std::vector<Instance>& instances);
  /// The declarations that `appendix` needs, and then that text.
  Slice before(const std::string& appendix);

  /// The qualified names of the user's kernels and device variables.
  std::vector<std::string> own_names() const;
  Headings headings() const;

 private:
  /// What must end up in some group.
  struct Subject {
    std::string name;
    std::vector<EntryId> entries;
    std::string appendix;
    bool stands_alone = false;
    std::string kin;  ///< its template, or its macro
    double work = 0;
  };
  using Members = std::vector<const Subject*>;

  Slicer(std::unique_ptr<Outline> outline, Layout layout);

  Reach device_reach();
  Reach host_reach(llvm::BitVector bodies);
  Reach census_reach();
  void use_names_in(std::string_view text, Reach& reach) const;
  Reach reach_of(llvm::ArrayRef<const Subject*> members);
  std::optional<EntryId> annotated_kernel(const Entry& annotation) const;
  std::vector<Subject> subjects(const std::vector<Instance>& instances) const;
  std::vector<Members> plan_groups(std::vector<Subject>& all);
  static std::string instantiating(const Members& members);
  bool has_state(const Reach& reach) const;
  Slice finish(const Reach& reach, const std::string& appendix = "") const;

  std::unique_ptr<Outline> outline_;
  std::unique_ptr<Links> links_;
  Instantiators instantiators_;
  llvm::BitVector device_bodies_;
  /// Those of them that are always compiled, or on which a type or a constant may depend. A slice
  /// with no kernel's code needs no others.
  llvm::BitVector eager_bodies_;
  std::vector<EntryId> roots_;  // kernels that are no templates, variables and annotations
  std::optional<Reach> common_;
  Layout layout_;
};

}  // namespace kbuild::tool::slice
