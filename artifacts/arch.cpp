#include "artifacts/arch.hpp"

#include <algorithm>
#include <charconv>
#include <functional>

#include "artifacts/text.hpp"

namespace kbuild::artifacts {
namespace {

using Code = Arch::Code;
using Features = Arch::Features;

// NVIDIA promises no binary compatibility to or from its Tegra parts.
bool is_tegra(int capability) {
  return capability == 72 || capability == 87 || capability == 88 || capability == 101;
}

bool cut_suffix(std::string_view& text, std::string_view suffix) {
  if (!text.ends_with(suffix)) return false;
  text.remove_suffix(suffix.size());
  return true;
}

std::optional<Arch> parse_short_name(std::string_view text) {
  Arch arch;
  if (cut_suffix(text, "a")) {
    arch.features = Features::specific;
  } else if (cut_suffix(text, "f")) {
    arch.features = Features::family;
  }
  const char* end = text.data() + text.size();
  const auto parsed = std::from_chars(text.data(), end, arch.capability);
  if (parsed.ec != std::errc{} || parsed.ptr != end || arch.capability < 10) return std::nullopt;
  return arch;
}

std::vector<Arch> parse_item(std::string_view item) {
  if (const auto arch = parse_arch(item)) return {*arch};
  const bool dotted = item.find('.') != std::string_view::npos;
  const bool cubin = dotted || !cut_suffix(item, "-virtual");
  const bool ptx = dotted ? cut_suffix(item, "+PTX") : !cubin || !cut_suffix(item, "-real");
  std::string digits(item);
  if (dotted) {
    const std::size_t dot = digits.find('.');
    if (dot == std::string::npos || digits.find_last_of("0123456789") != dot + 1) return {};
    digits.erase(dot, 1);
  }
  const auto arch = parse_short_name(digits);
  std::vector<Arch> images;
  if (arch && cubin) images.push_back(*arch);
  if (arch && ptx) images.push_back(arch->as(Code::ptx));
  return images;
}

// As nvcc has it: the oldest counts as a major, and the newest major also gets PTX.
std::vector<Arch> every_arch(std::span<const Arch> supported, bool majors_only) {
  std::vector<Arch> plain;
  std::copy_if(supported.begin(), supported.end(), std::back_inserter(plain),
               [](Arch arch) { return arch.features == Features::plain; });
  std::sort(plain.begin(), plain.end());
  std::vector<Arch> images;
  std::optional<Arch> newest_major;
  for (const Arch arch : plain) {
    const bool major = arch.capability % 10 == 0 || images.empty();
    if (major) newest_major = arch;
    if (major || !majors_only) images.push_back(arch);
  }
  if (newest_major) images.push_back(newest_major->as(Code::ptx));
  return images;
}

}  // namespace

std::string Arch::name() const { return cat(is_ptx() ? "compute_" : "sm_", short_name()); }

std::string Arch::short_name() const {
  if (features == Features::plain) return cat(capability);
  return cat(capability, features == Features::family ? 'f' : 'a');
}

bool Arch::runs_on(int device_capability) const {
  if (capability == device_capability) return true;
  if (capability > device_capability || features == Features::specific) return false;
  if (is_ptx() && features == Features::plain) return true;
  return capability / 10 == device_capability / 10 && !is_tegra(capability) &&
         !is_tegra(device_capability);
}

std::optional<Arch> parse_arch(std::string_view name) {
  if (name.starts_with("sm_")) return parse_short_name(name.substr(3));
  if (!name.starts_with("compute_")) return std::nullopt;
  const auto arch = parse_short_name(name.substr(8));
  if (!arch) return std::nullopt;
  return arch->as(Code::ptx);
}

/// With PyTorch's names for generations replaced by what they stand for there.
static std::vector<std::string_view> items_of(std::string_view list) {
  static constexpr std::pair<std::string_view, std::string_view> generations[] = {
      {"Maxwell", "5.0 5.2+PTX"},
      {"Maxwell+Tegra", "5.3"},
      {"Pascal", "6.0 6.1+PTX"},
      {"Volta", "7.0+PTX"},
      {"Volta+Tegra", "7.2"},
      {"Turing", "7.5+PTX"},
      {"Ampere", "8.0 8.6+PTX"},
      {"Ampere+Tegra", "8.7"},
      {"Ada", "8.9+PTX"},
      {"Hopper", "9.0+PTX"},
      {"Blackwell", "10.0 10.3 12.0 12.1+PTX"},
      {"Blackwell+Tegra", "11.0"},
      {"Rubin", "10.7+PTX"}};
  std::vector<std::string_view> items;
  for (std::string_view item : split(list, ",; \t")) {
    for (const auto& [name, archs] : generations) {
      if (item == name) item = archs;
    }
    for (const std::string_view one : split(item, " ")) items.push_back(one);
  }
  return items;
}

Result<std::vector<Arch>> parse_arch_list(std::string_view list, std::span<const Arch> supported,
                                          std::span<const Arch> native) {
  std::vector<Arch> all;
  for (const std::string_view item : items_of(list)) {
    std::vector<Arch> images;
    if (item == "native") {
      if (native.empty()) {
        return Problem{"the architecture 'native' needs a visible GPU; name one instead, as in 90"};
      }
      images.assign(native.begin(), native.end());
    } else if (item == "all" || item == "all-major") {
      images = every_arch(supported, item == "all-major");
    } else {
      images = parse_item(item);
    }
    if (images.empty()) {
      return Problem{cat("'", item, "' is not an architecture; write it as 90, 90a-real, sm_90, ",
                         "compute_90, 9.0+PTX, Hopper, all, all-major or native")};
    }
    all.insert(all.end(), images.begin(), images.end());
  }
  if (all.empty()) return Problem{"the architecture list is empty; name one, as in 90"};
  for (const Arch arch : all) {
    if (std::find(supported.begin(), supported.end(), arch.as(Code::cubin)) == supported.end()) {
      return Problem{cat("this CUDA toolkit cannot build for ", arch.name(), "; it has ",
                         join(supported, ", ", std::mem_fn(&Arch::short_name)))};
    }
  }
  std::sort(all.begin(), all.end(), std::greater<>());
  all.erase(std::unique(all.begin(), all.end()), all.end());
  return all;
}

}  // namespace kbuild::artifacts
