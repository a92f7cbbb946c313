#include "backend/assemble/frames.hpp"

#include "artifacts/encoding.hpp"

namespace kbuild::tool {

using artifacts::read_at;

std::optional<Frames> Frames::parse(std::string_view bytes,
                                    const std::vector<Elf64_Rela>& relocations) {
  // In 64-bit DWARF an entry starts with a mark, its size, and where its common part is.
  const auto after = [&](std::size_t at) {
    const bool is_entry = at + 20 <= bytes.size() &&
                          read_at<std::uint32_t>(bytes, at) == UINT32_MAX &&
                          read_at<std::uint64_t>(bytes, at + 4) <= bytes.size() - at - 12;
    return is_entry ? at + 12 + read_at<std::uint64_t>(bytes, at + 4) : 0;
  };
  Frames all;
  for (std::size_t at = 0; at < bytes.size(); at = all.frames_.back().end) {
    const Frame frame{at, after(at), after(at) == 0 ? 0 : after(after(at))};
    if (frame.end < frame.description + 20) return std::nullopt;
    all.frames_.push_back(frame);
  }
  for (const Elf64_Rela& one : relocations) {
    if (one.r_offset >= bytes.size()) return std::nullopt;
    all.frames_[all.frame_at(one.r_offset)].symbols.push_back(ELF64_R_SYM(one.r_info));
  }
  if (llvm::any_of(all.frames_, [](const Frame& frame) { return frame.symbols.empty(); }))
    return std::nullopt;
  all.bytes_ = bytes;
  return all;
}

std::size_t Frames::frame_at(std::size_t offset) const {
  const auto found =
      llvm::partition_point(frames_, [&](const Frame& one) { return one.end <= offset; });
  return static_cast<std::size_t>(found - frames_.begin());
}

std::optional<std::string> Frames::bytes_of(Test stays) const {
  std::string out;
  for (const Frame& frame : frames_) {
    if (llvm::none_of(frame.symbols, stays)) continue;
    if (!llvm::all_of(frame.symbols, stays)) return std::nullopt;
    const std::size_t shift = frame.begin - out.size();
    out += bytes_.substr(frame.begin, frame.end - frame.begin);
    const std::size_t pointer = frame.description - shift + 12;
    const std::uint64_t common = read_at<std::uint64_t>(out, pointer) - shift;
    out.replace(pointer, sizeof common, artifacts::bytes_of(common));
  }
  return out;
}

std::vector<Elf64_Rela> Frames::moved(std::vector<Elf64_Rela> relocations, Test stays) const {
  std::vector<std::size_t> shifts{0};
  for (const Frame& frame : frames_)
    shifts.push_back(shifts.back() + (stays(frame.symbols[0]) ? 0 : frame.end - frame.begin));
  std::erase_if(relocations,
                [&](const Elf64_Rela& one) { return !stays(ELF64_R_SYM(one.r_info)); });
  for (Elf64_Rela& one : relocations) one.r_offset -= shifts[frame_at(one.r_offset)];
  return relocations;
}

}  // namespace kbuild::tool
