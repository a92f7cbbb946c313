#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "source/scan/headings.hpp"
#include "source/slice/instantiators.hpp"
#include "source/slice/print.hpp"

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
  /// Whether it reaches a variable that kernels of other slices might share.
  bool has_state = false;
};

/// Makes the slices of one preprocessed source. It keeps views of the text, and is for one thread.
class Slicer {
 public:
  /// The error says why the text cannot be sliced safely. `keeps_lines` is for a compilation that
  /// records where its code came from. `standard_folders` are those of the host's C++ library.
  static Expected<Slicer> of(std::string_view text, bool keeps_lines,
                             llvm::ArrayRef<std::string> standard_folders = {});

  const Outline& outline() const { return *outline_; }

  /// Whether host code, an annotation or an explicit instantiation may instantiate a template.
  bool needs_census() const { return !instantiators_.roots.empty(); }
  /// Why groups would only cost more than `everything`; empty where they may pay.
  std::string why_one_slice();
  /// That code, with kernels' bodies cut. Compiling it is a quick way to list the instances.
  Slice census();
  /// The census, with every other kernel and annotation as well.
  Slice listing();
  /// All kernels, variables and annotations, in groups that depend on nothing but the text. The
  /// error says why they must stay together.
  Expected<std::vector<Slice>> groups(const std::vector<Instance>& instances);
  /// All of it in one slice, which needs no census.
  Slice everything();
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
  };

  Slicer(std::unique_ptr<Outline> outline, bool keeps_lines);

  Reach device_reach();
  const Reach& host_reach();
  void use_names_in(std::string_view text, Reach& reach) const;
  void add(const Subject& subject, Reach& reach) const;
  std::optional<EntryId> annotated_kernel(const Entry& annotation) const;
  std::vector<Subject> subjects(const std::vector<Instance>& instances) const;
  Slice slice_of(llvm::ArrayRef<const Subject*> members, double work);
  bool has_state(const Reach& reach) const;
  Slice finish(const Reach& reach, const std::string& appendix = "") const;

  std::unique_ptr<Outline> outline_;
  std::unique_ptr<Links> links_;
  Instantiators instantiators_;
  llvm::BitVector device_bodies_;
  std::vector<EntryId> roots_;  // kernels that are no templates, variables and annotations
  std::optional<Reach> common_;
  std::optional<Reach> host_;
  bool keeps_lines_;
};

}  // namespace kbuild::tool::slice
