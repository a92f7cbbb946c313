// Artifacts made without a compiler.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "artifacts/container.hpp"

namespace kbuild::samples {

inline artifacts::Param integer(std::string name) {
  return {std::move(name), "i32", artifacts::ParamKind::signed_integer, 4, 4};
}

inline artifacts::Param floats(std::string name) {
  return {std::move(name), "f32*", artifacts::ParamKind::pointer, 8, 8, {"f32", false, 4, 4}};
}

struct Artifact {
  /// Each image is PTX whose text is its architecture's name.
  explicit Artifact(std::string name = "pkg::mod::fn",
                    const std::vector<std::string>& archs = {"compute_80"})
      : kernel{std::move(name),
               "mod.cu",
               "nvrtc",
               "(n, x[n]) grid(1) block(32)",
               {integer("n"), floats("x")}},
        unit{"pkg::mod", 13000} {
    for (const std::string& arch : archs) {
      kernel.entries.push_back({*artifacts::parse_arch(arch), "fn"});
      unit.images.push_back({*artifacts::parse_arch(arch), {}, arch + '\0'});
    }
  }

  /// Gives the kernel a struct, `{f32* x; i32 n; i32 low : 3; i32 sizes[2];}`, and a contract on
  /// it.
  artifacts::KernelInfo& with_job() {
    kernel.params.push_back(
        {"job", "Job", artifacts::ParamKind::value, 24, 8, {}, "job", false, 0});
    kernel.definitions = {{.name = "Job",
                           .size = 24,
                           .members = {{floats("x"), 0},
                                       {integer("n"), 8},
                                       {integer("low"), 12, {}, 0, 3},
                                       {integer("sizes"), 16, {2}}}}};
    kernel.constants = {{"Tile", 4}};
    kernel.contract =
        "(n, x[n], job) job.x?[job.sizes[1] * Tile] disjoint(x, job.x) block(32) grid(job.low + "
        "block.x)";
    return kernel;
  }

  std::string bytes() const { return write_container(&kernel, unit.hash(), &unit); }

  artifacts::KernelInfo kernel;
  artifacts::Unit unit;
};

/// Gives changed bytes a right checksum again, to reach what is behind it.
inline std::string resealed(std::string container) {
  constexpr std::size_t unsummed = 24;
  if (container.size() < unsummed) return container;
  container.resize(container.size() - unsummed);
  const artifacts::Hash checksum = artifacts::Hash::of(container);
  return container.append(reinterpret_cast<const char*>(&checksum), sizeof checksum) + "KBUILDKN";
}

}  // namespace kbuild::samples
