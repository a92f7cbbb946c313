#pragma once

#include <list>

#include "call/structs.hpp"
#include "cuda/tensor_layout.hpp"
#include "kbuild/invoke.hpp"

namespace kbuild::detail {

/// What a `HostArgument` is beyond its value.
struct Composite {
  struct Members {
    std::vector<HostArgument::Member> given;
    bool rest_is_zero;
  };
  struct SameAs {
    std::string name;
  };

  std::variant<std::monostate, Members, SameAs, TensorMapOptions> form;
  std::optional<std::uint64_t> address;
};

/// A buffer that is to lie as if at this address: it has that alignment, and shares the bytes in
/// which it overlaps other such buffers.
HostArgument placed_at(std::uint64_t address, HostArgument buffer);

/// Whether `name` means the buffer with this path, in this argument. It may begin with "arg1".
bool is_name_of(std::string_view name, std::string_view path, std::size_t argument);

/// A call on host data, checked as far as that needs no GPU, and with its buffers sized. It keeps
/// views of the arguments.
class CallPlan {
 public:
  struct Buffer {
    std::size_t input;
    std::size_t argument;
    std::string name;
    Output layout;
    const Tensor* data;  ///< null for an output
    bool writable;
    std::size_t memory;  ///< the buffer whose memory it uses: usually itself
    std::optional<TensorMapOptions> map;
    bool is_zeroed;  ///< as an output it starts at zero, and not poisoned
    // Buffers that overlap lie in one region, which goes by the one that starts first.
    std::size_t region = memory;
    std::size_t offset = 0;

    std::size_t bytes() const;
  };

  /// Arguments for a launch, and the bytes that they borrow.
  struct Launchable {
    std::vector<Argument> args;
    StructArguments structs;

    Inputs inputs() const { return structs.with(args); }
  };

  /// Throws as a launch would. An integer that is `nullptr` is read from the buffers' shapes.
  CallPlan(const Signature& signature, const HostArguments& arguments, const LaunchOptions& options,
           int multiprocessors = imagined_multiprocessors);

  const std::vector<Buffer>& buffers() const { return buffers_; }
  /// The caller's, with the grid's sizes that shapes have told.
  const LaunchOptions& options() const { return options_; }
  /// With the contract's geometry filled in.
  const LaunchOptions& launch() const { return launch_; }
  /// The integers that were left out, and that shapes have told, as in "n=4".
  const std::vector<std::string>& inferred() const { return inferred_; }
  const std::vector<Fault>& restricted_overlaps() const { return overlaps_; }

  /// `memory` has an argument for each buffer: its tensor map, where it has one.
  Launchable with_memory(std::span<const Argument> memory) const;

 private:
  using GivenMembers = std::vector<std::pair<artifacts::Field, const HostArgument*>>;

  void find_members(const SignatureState& own, std::size_t param, GivenMembers& given);
  void require_all_members(std::size_t param, const GivenMembers& given);
  void find_buffers();
  void join_aliases();
  void match_shapes();
  void size_buffers();
  void place_buffers();
  void check_maps();
  Launchable describe(std::span<const Argument> memory) const;
  std::vector<Argument> imagined_memory() const;
  DryCheck dry_check() const { return {*signature_, options_, multiprocessors_}; }
  void refuse(ErrorCode code, std::size_t param, std::string_view path, std::string_view message);
  void stop_at_faults(const SignatureState& signature);

  LaunchOptions options_;
  int multiprocessors_;
  std::optional<MemberInputs> members_;
  const SignatureState* signature_ = nullptr;  // with the given members as inputs
  std::vector<const HostArgument*> inputs_;    // null for a member that is not given apart
  std::list<HostArgument> dimensions_;         // those that were left out
  std::vector<std::string> inferred_;
  std::vector<Buffer> buffers_;
  std::vector<Fault> faults_;
  std::vector<Fault> overlaps_;
  LaunchOptions launch_;
};

}  // namespace kbuild::detail
