#include "check/geometry.hpp"

#include <algorithm>

#include "artifacts/text.hpp"

namespace kbuild::detail {
namespace {

using artifacts::cat;
using artifacts::integer_text;

constexpr int max_cluster = 16;
constexpr LaunchOptions no_options{};

struct Part {
  const char* name;
  ErrorCode code;
  int least;
};

constexpr Part grid_part{"grid", ErrorCode::grid_size, 0};
constexpr Part block_part{"block", ErrorCode::block_size, 1};
constexpr Part cluster_part{"cluster", ErrorCode::cluster_size, 1};

/// `out` starts as ones, and keeps them where a size is at fault.
[[gnu::always_inline]] inline bool resolve(Call& call, const Part& part, const Dim3& given,
                                           const StatedSizes& stated, const int (&most)[3],
                                           unsigned (&out)[3]) {
  const bool is_given = given.x.is_set();
  const std::size_t axes = is_given ? 3 : stated.axes;
  if (axes == 0) [[unlikely]] {
    call.refuse(ErrorCode::missing_geometry, -1, [&part] {
      return cat("the contract gives no ", part.name, "; pass one, as in launch({.", part.name,
                 " = ...}, stream, ...)");
    });
    return false;
  }
  bool valid = true;
  for (std::size_t axis = 0; axis < axes; ++axis) {
    Integer size = 0;
    if (is_given) {
      size = along(given, axis).is_set() ? along(given, axis).value() : 1;
    } else if (!call.evaluate(stated.along[axis], size)) [[unlikely]] {
      valid = false;
      continue;
    }
    if (size >= part.least && size <= most[axis]) [[likely]] {
      out[axis] = static_cast<unsigned>(size);
      continue;
    }
    valid = false;
    call.refuse(part.code, -1, [&part, &most, axis, size] {
      return cat(part.name, '.', "xyz"[axis], " is ", integer_text(size), ", but must be from ",
                 part.least, " to ", most[axis]);
    });
  }
  return valid;
}

[[gnu::cold]] void refuse_threads(Call& call, const Geometry& geometry,
                                  const LaunchLimits& limits) {
  const unsigned threads = geometry.threads();
  const auto refuse = [&](ErrorCode code, const std::string& limit) {
    call.refuse(code, -1, [&] { return cat("the block has ", threads, " threads, but ", limit); });
  };
  if (threads > static_cast<unsigned>(limits.device.threads_per_block)) {
    refuse(ErrorCode::block_size, cat("the device allows ", limits.device.threads_per_block));
  } else if (limits.bounds.max_threads != 0 && threads > limits.bounds.max_threads) {
    refuse(ErrorCode::launch_bounds,
           cat("the kernel's __launch_bounds__ allow ", limits.bounds.max_threads));
  } else {
    refuse(ErrorCode::registers,
           cat("at ", limits.registers, " registers each only ", limits.max_threads,
               " fit; use a smaller block, or a register limit"));
  }
}

/// For a kernel that states its block. nvcc's launches of one give a block of 1, so that stays
/// right.
void resolve_exact_block(Call& call, const Dim3& given, const LaunchLimits& limits,
                         Geometry& geometry) {
  const StatedSizes& stated = call.signature().block;
  const std::vector<std::uint32_t>& exact = limits.bounds.block;
  if (given.x.is_set() || stated.axes != 0) {
    resolve(call, block_part, given, stated, limits.device.block, geometry.block);
  }
  if (geometry.threads() != 1 && !std::equal(exact.begin(), exact.end(), geometry.block)) {
    call.refuse(ErrorCode::launch_bounds, -1, [&] {
      return cat("the block is ", dimensions_text(geometry.block),
                 " threads, but the kernel requires exactly ",
                 dimensions_text({exact[0], exact[1], exact[2]}),
                 " (its __block_size__, or .reqntid)");
    });
  }
  std::copy(exact.begin(), exact.end(), geometry.block);
}

/// For a contract that states no block. Its grid may still show one, as `ceil_div(n, 256)` does.
bool suits_divisors(const std::vector<Integer>& divisors, const Geometry& geometry) {
  const auto could_be_block = [](Integer size) {
    return size > 0 && size <= 1024 && size % 32 == 0;
  };
  const auto is_of_block = [&](Integer size) {
    return size == geometry.threads() || std::ranges::count(geometry.block, size) != 0;
  };
  return std::ranges::none_of(divisors, could_be_block) ||
         std::ranges::any_of(divisors, is_of_block);
}

/// The call gives a block, and leaves the grid to a contract whose grid would not follow it.
[[gnu::noinline]] void require_assumed_block(Call& call, const Geometry& geometry) {
  const SignatureState& signature = call.signature();
  const std::vector<artifacts::Expression>& grid = signature.contract.grid;
  bool suits = signature.block.axes != 0 || suits_divisors(signature.grid_divisors, geometry);
  for (std::uint32_t axis = 0; axis < 3 && signature.block.axes != 0; ++axis) {
    Integer stated = 1;
    if (axis < signature.block.axes && !call.evaluate(signature.block.along[axis], stated)) return;
    const auto follows = [&](const artifacts::Expression& size) {
      return size.reads(static_cast<artifacts::LaunchFact>(axis));
    };
    suits = suits && (stated == geometry.block[axis] || std::ranges::any_of(grid, follows));
  }
  if (suits) return;
  call.refuse(ErrorCode::block_size, -1, [&] {
    return cat("the block is ", dimensions_text(geometry.block), " threads, but grid(",
               artifacts::join(grid, ", ", [](const auto& size) { return size.text; }),
               ") is made for another, so the kernel could do only part of its work; give a grid "
               "too, or write block.x in the contract's grid");
  });
}

[[gnu::noinline]] void resolve_cluster(Call& call, const Dim3& given, const LaunchLimits& limits,
                                       bool grid_is_valid, Geometry& geometry) {
  const auto refuse = [&](const auto&... why) {
    call.refuse(ErrorCode::cluster_size, -1, [&] {
      return cat("the cluster is ", dimensions_text(geometry.cluster), " blocks, but ", why...);
    });
  };
  const StatedSizes& stated = call.signature().cluster;
  const std::vector<std::uint32_t>& fixed = limits.bounds.cluster;
  if (!given.x.is_set() && stated.axes == 0) {
    if (fixed.empty()) {
      return call.refuse(ErrorCode::missing_geometry, -1, [] {
        return "the kernel's __cluster_dims__() asks for a cluster, and the contract gives none; "
               "pass one, as in launch({.cluster = ...}, stream, ...)";
      });
    }
    std::copy(fixed.begin(), fixed.end(), geometry.cluster);
  } else if (!resolve(call, cluster_part, given, stated, {max_cluster, max_cluster, max_cluster},
                      geometry.cluster)) {
    return;
  }
  if (!std::equal(fixed.begin(), fixed.end(), geometry.cluster)) {
    return refuse("the kernel's __cluster_dims__ are ",
                  dimensions_text({fixed[0], fixed[1], fixed[2]}));
  }
  const unsigned most = limits.bounds.max_cluster_blocks;
  if (most != 0 && geometry.cluster_blocks() > most) {
    return refuse("the kernel's __launch_bounds__ allow ", most);
  }
  if (geometry.cluster_blocks() > max_cluster) return refuse("the limit is ", max_cluster);
  if (!limits.device.clusters) {
    if (geometry.cluster_blocks() != 1) refuse("clusters need sm_90 or later");
    return;
  }
  geometry.has_cluster = true;
  for (int axis = 0; axis < 3 && grid_is_valid; ++axis) {
    if (geometry.cluster[axis] == 0 || geometry.grid[axis] % geometry.cluster[axis] != 0) {
      return refuse("the grid of ", dimensions_text(geometry.grid), " is not a multiple of it");
    }
  }
}

void resolve_shared(Call& call, const Size& given, const LaunchLimits& limits, Geometry& geometry) {
  Integer bytes = given.value();
  if (!given.is_set() && !call.evaluate(call.signature().shared, bytes)) return;
  const int room = limits.room_for_shared();
  if (bytes >= 0 && bytes <= room) {
    geometry.shared_bytes = static_cast<unsigned>(bytes);
    return;
  }
  call.refuse(ErrorCode::shared_memory, -1, [&] {
    return cat("dynamic shared memory is ", integer_text(bytes), " bytes, but must be from 0 to ",
               room, " (a block has ", limits.device.shared_bytes_per_block,
               ", less the kernel's static ", limits.static_shared_bytes, ')');
  });
}

}  // namespace

Geometry resolve_geometry(Call& call, const LaunchOptions* options, const LaunchLimits& limits) {
  const LaunchOptions& given = options != nullptr ? *options : no_options;
  const SignatureState& contract = call.signature();
  Geometry geometry{{1, 1, 1}, {1, 1, 1}, {1, 1, 1}, 0, false};

  // A part of a grid only gives values to the contract's names.
  const bool is_partial =
      contract.has_grid_names &&
      !(given.grid.y.is_set() && given.grid.z.is_set() && given.grid.x.is_set());
  const Dim3& grid = is_partial ? no_options.grid : given.grid;
  const bool grid_is_valid =
      resolve(call, grid_part, grid, contract.grid, limits.device.grid, geometry.grid);
  if (limits.bounds.block.empty()) [[likely]] {
    const bool block_is_valid =
        resolve(call, block_part, given.block, contract.block, limits.device.block, geometry.block);
    if (given.block.x.is_set() && !grid.x.is_set() && contract.grid_assumes_block &&
        block_is_valid && limits.allows_threads(geometry.threads())) [[unlikely]] {
      require_assumed_block(call, geometry);
    }
  } else {
    resolve_exact_block(call, given.block, limits, geometry);
  }
  if (!limits.allows_threads(geometry.threads())) refuse_threads(call, geometry, limits);
  if (given.cluster.x.is_set() || contract.cluster.axes != 0 || !limits.bounds.cluster.empty() ||
      limits.bounds.needs_cluster) [[unlikely]] {
    resolve_cluster(call, given.cluster, limits, grid_is_valid, geometry);
  }
  if (given.shared_bytes.is_set() || contract.shared) {
    resolve_shared(call, given.shared_bytes, limits, geometry);
  } else if (limits.bounds.needs_shared_size) [[unlikely]] {
    call.refuse(ErrorCode::missing_geometry, -1, [] {
      return "the kernel has extern __shared__ memory, and the contract gives no size for it; add "
             "shared(...) there, or pass shared_bytes, which may be 0";
    });
  }
  if (given.cooperative && !limits.device.cooperative_launch) [[unlikely]] {
    call.refuse(ErrorCode::unsupported, -1, [] { return "this device has no cooperative launch"; });
  }
  if (given.programmatic && !limits.programmatic_launch) [[unlikely]] {
    call.refuse(ErrorCode::unsupported, -1,
                [] { return "programmatic dependent launch needs sm_90 or later"; });
  }
  return geometry;
}

std::string dimensions_text(const unsigned (&sizes)[3]) {
  const std::size_t shown = sizes[2] != 1 ? 3 : (sizes[1] != 1 ? 2 : 1);
  return artifacts::join(std::span(sizes).first(shown), " x ");
}

}  // namespace kbuild::detail
