#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "artifacts/arch.hpp"
#include "toolchain/flags.hpp"
#include "toolchain/sources.hpp"
#include "toolchain/toolkit.hpp"

namespace kbuild::tool {

enum class Backend : std::uint8_t { nvcc, nvrtc };

/// `--export 'name=kernel<args>'`, or a `--family`.
struct Export {
  std::string name;  ///< may be empty
  std::string kernel;
  std::string axes;  ///< empty unless it is a family
  std::string contract;
};

/// `--contract 'name=text'`.
struct GivenContract {
  std::string name;
  std::string text;

  static void fields(auto& self, auto& visit) { visit(self.name, self.text); }
};

View view_for(const Flags& flags, const Toolkit& toolkit, const std::string& root);

/// Everything that decides what a build makes.
struct Plan {
  std::string package;
  std::vector<Source> sources;
  std::string archs;                    ///< as given; empty for the default
  std::vector<artifacts::Arch> images;  ///< best first
  Flags flags;
  Backend backend = Backend::nvcc;
  bool compiles_whole = false;  ///< --whole
  std::vector<Export> exports;
  std::vector<GivenContract> contracts;
  std::vector<std::string> tuning_files;
  std::vector<std::string> only;
  /// For Python's lazy builds, where `only` has whole names.
  bool is_lazy = false;
  /// Their first step, which gives every kernel an artifact with no code that could run.
  bool lists_only = false;
  /// Values that they add to `select` axes, each as `FAMILY AXIS VALUE`.
  std::vector<std::string> further_values;
  Toolkit toolkit;
  std::uint32_t cuda_version = 0;
  std::string ptxas_version;  ///< as it says itself, which tells what runs behind a wrapper
  std::string host_compiler;
  std::map<std::string, View> views;  ///< by root
  /// The plans of sources with flags or architectures of their own. They list no sources, and have
  /// no subplans. `Source::subplan` counts them from 1.
  std::vector<Plan> subplans;

  const Plan& of(const Source& source) const {
    return source.subplan == 0 || subplans.empty() ? *this : subplans[source.subplan - 1];
  }
  const View& view_of(const Source& source) const { return of(source).views.at(source.root); }
  /// This plan, and then its subplans.
  std::vector<Plan*> with_subplans();
  /// Gives the number of a new subplan.
  std::size_t add_subplan(Flags its_flags, std::string its_archs);
  /// Finds what follows from the flags and the toolkit.
  void settle(const std::vector<Source>& all_sources);
  /// The architectures to compile for, as PTX targets: one serves a cubin and a PTX image.
  std::vector<artifacts::Arch> targets() const;
  /// The value of `__CUDA_ARCH_LIST__`.
  std::string arch_list() const;
  /// The archives that relocatable code is linked with: those of -l, and the device runtime.
  std::vector<std::string> device_libraries() const;
  /// As much of `only` as can bear on a source.
  std::vector<std::string> only_for(const Source& source) const;
  /// Whether `--only` lets a kernel be built.
  bool selects(const Source& source, const std::string& function) const;
};

}  // namespace kbuild::tool
