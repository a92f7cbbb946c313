#include "package/tuning/baking.hpp"

#include <llvm/ADT/STLExtras.h>

#include "artifacts/elf.hpp"
#include "artifacts/encoding.hpp"

namespace kbuild::tool {
namespace {

/// A cubin's other sections depend on the kernels that were assembled with it.
std::string instructions_of(const artifacts::Image& image, const std::string& symbol) {
  const auto elf = artifacts::ElfFile::open(image.code);
  return std::string(elf ? elf->section_named(".text." + symbol).value_or(image.code) : image.code);
}

/// `_f32_64`, of the variant `sum_f32_64` of the family `mod::sum`.
std::string values_in(const std::string& family, const std::string& variant) {
  return variant.substr(std::min(row_name(family).size(), variant.size()));
}

}  // namespace

std::string without_package(const std::string& name) { return name.substr(name.find("::") + 2); }

std::string row_name(const std::string& kernel_name) {
  return kernel_name.substr(kernel_name.rfind(':') + 1);
}

std::string code_of(const artifacts::KernelInfo& kernel, const artifacts::Unit& unit,
                    int capability) {
  const artifacts::Image* image = best_image(unit.images, capability);
  if (image == nullptr) return "";
  const auto entry = std::ranges::find(kernel.entries, image->arch, &artifacts::Entry::arch);
  if (entry == kernel.entries.end()) return "";
  // Raised when the checks grow stricter, so that what passed the earlier ones counts as outdated.
  constexpr std::uint32_t checks = 2;
  const std::string all = artifacts::encode(checks, instructions_of(*image, entry->symbol),
                                            kernel.contract, kernel.constants);
  return artifacts::Hash::of(all).hex().substr(0, 12);
}

std::vector<artifacts::Constant> sizes_in(const CallWords& words) {
  std::vector<artifacts::Constant> sizes;
  for (const llvm::StringRef word : words) {
    auto [name, value] = word.split('=');
    artifacts::Constant size{name.str(), 0, value.consume_front("-")};
    if (value.getAsInteger(10, size.bits)) continue;
    if (size.is_negative) size.bits = -size.bits;
    sizes.push_back(std::move(size));
  }
  return sizes;
}

void Baker::bake(const std::string& family, const std::string& name, artifacts::KernelInfo& kernel,
                 const artifacts::Unit& unit) {
  artifacts::Variant& variant = *kernel.variant;
  bool is_first_table = true;
  bool has_row = false;
  for (const TuningTable& table : tuning_.tables) {
    if (table.family != family || table.selection != variant.selection()) continue;
    used_.insert(&table);
    if (std::exchange(is_first_table, false)) {
      variant.measurements.clear();
      variant.is_rejected = false;
    }
    const TuningRow* row = table.row_of(row_name(name));
    const std::string code = code_of(kernel, unit, static_cast<int>(table.capability));
    if (!code.empty() && (row == nullptr || row->code != code))
      outdated_[&table].push_back(row_name(name));
    if (row == nullptr) continue;
    has_row = true;
    variant.is_rejected = variant.is_rejected || !row->rejection.empty();
    for (std::size_t shape = 0; shape < table.shapes.size(); ++shape) {
      if (!row->rejection.empty() || !row->cells[shape].is_timed()) continue;
      variant.measurements.push_back({table.gpu, table.capability, sizes_in(table.shapes[shape]),
                                      row->cells[shape].nanoseconds});
    }
  }
  if (has_row) return;
  // A rejection follows its code to any other name.
  for (const TuningTable& table : tuning_.tables) {
    const auto rejects_it = [&](const TuningRow& row) {
      return !row.rejection.empty() &&
             row.code == code_of(kernel, unit, static_cast<int>(table.capability));
    };
    variant.is_rejected = variant.is_rejected || llvm::any_of(table.rows, rejects_it);
  }
  if (!variant.is_rejected)
    unchecked_.emplace(values_in(family, row_name(name)), cat(family, ' ', row_name(name)));
}

llvm::Error Baker::require_rejections_in_force() const {
  for (const TuningTable& table : tuning_.tables) {
    for (const TuningRow& row : table.rows) {
      const auto heir = unchecked_.find(values_in(table.family, row.variant));
      if (used_.contains(&table) || row.rejection.empty() || heir == unchecked_.end()) continue;
      return failure("the tuning rejects ", table.family, ' ', row.variant,
                     ", which is not in this package, and ", heir->second,
                     " may be that variant under a new name\n  tune again, or correct the tuning's "
                     "line 'family ",
                     table.subject(), '\'');
    }
  }
  return llvm::Error::success();
}

std::vector<std::string> Baker::notes(bool has_seen_all) const {
  std::vector<std::string> notes;
  notes.reserve(outdated_.size());
  for (const auto& [table, names] : outdated_) {
    notes.push_back(cat("kbuild: note: the tuning of ", table->subject(), " on ", table->gpu,
                        " is outdated for ", names[0],
                        names.size() > 1 ? cat(" and ", names.size() - 1, " more") : "",
                        "; 'kbuild tune' measures only what is new"));
  }
  for (const TuningTable& table : tuning_.tables) {
    if (!has_seen_all || used_.contains(&table)) continue;
    notes.push_back(cat("kbuild: note: the tuning has a table for ", table.subject(),
                        ", which is not in this package"));
  }
  return notes;
}

}  // namespace kbuild::tool
