#pragma once

#include <llvm/ADT/STLExtras.h>

#include <optional>
#include <string>
#include <vector>

#include "backend/assemble/elf.hpp"

namespace kbuild::tool {

/// A section `.debug_frame`, which describes each function's stack frame, as `cut_kernels` needs
/// it.
class Frames {
 public:
  /// `relocations` tell which symbol each frame is for. Nothing if that is in any doubt.
  static std::optional<Frames> parse(std::string_view bytes,
                                     const std::vector<Elf64_Rela>& relocations);

  /// Whether a symbol stays, and so its frames.
  using Test = llvm::function_ref<bool(std::size_t)>;
  /// Nothing if only some of one frame's symbols stay.
  std::optional<std::string> bytes_of(Test stays) const;
  /// Those that stay of the relocations, for their places in `bytes_of`.
  std::vector<Elf64_Rela> moved(std::vector<Elf64_Rela> relocations, Test stays) const;

 private:
  /// A description of a frame, with the common part that goes before it.
  struct Frame {
    std::size_t begin, description, end;
    std::vector<std::size_t> symbols;
  };

  std::size_t frame_at(std::size_t offset) const;

  std::string_view bytes_;
  std::vector<Frame> frames_;
};

}  // namespace kbuild::tool
