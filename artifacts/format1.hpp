#pragma once

// The metadata of format 1, which is positional and so can never change. Format 2 keeps these
// records as its first sections.

#include <concepts>
#include <optional>
#include <string_view>
#include <type_traits>

#include "artifacts/container.hpp"

namespace kbuild::artifacts {

/// A container whose images lack their code, which is stored before the metadata.
struct Metadata {
  Container container;
  std::vector<std::uint64_t> code_sizes;
};

template <class T, class Plain>
concept MaybeConst = std::same_as<std::remove_const_t<T>, Plain>;

struct Format1 {
  static void fields(MaybeConst<Arch> auto& self, auto& visit) {
    visit(self.code, self.capability, self.features);
  }
  static void fields(MaybeConst<Element> auto& self, auto& visit) {
    visit(self.type, self.is_const, self.size, self.align);
  }
  static void fields(MaybeConst<Param> auto& self, auto& visit) {
    visit(self.name, self.type, self.kind, self.size, self.align, self.element);
  }
  static void fields(MaybeConst<Bounds> auto& self, auto& visit) {
    visit(self.max_threads, self.min_blocks, self.cluster);
  }
  static void fields(MaybeConst<Resources> auto& self, auto& visit) {
    visit(self.registers, self.shared, self.stack, self.spill_stores, self.spill_loads);
  }
  static void fields(MaybeConst<Entry> auto& self, auto& visit) {
    visit(self.arch, self.symbol, self.bounds, self.resources);
  }
  static void fields(MaybeConst<KernelInfo> auto& self, auto& visit) {
    visit(self.name, self.source, self.backend, self.contract, self.params, self.entries);
  }
  static void fields(MaybeConst<Variable> auto& self, auto& visit) {
    visit(self.name, self.symbol, self.size, self.managed);
  }
  static void fields(MaybeConst<Image> auto& self, auto& visit) {
    visit(self.arch, self.variables, self.code);
  }
  static void fields(MaybeConst<Unit> auto& self, auto& visit) {
    visit(self.scope, self.cuda_version, self.images);
  }
  static void fields(MaybeConst<Metadata> auto& self, auto& visit) {
    visit(self.container.kernel, self.container.unit_hash, self.container.unit, self.code_sizes);
  }
};

std::optional<Metadata> decode_format1(std::string_view bytes);

/// Format 1 stored only some of a kernel's bounds. This reads the rest from its unit's code.
void migrate_format1(KernelInfo& kernel, const Unit& unit);

}  // namespace kbuild::artifacts
