#include "backend/nvcc/slice_output.hpp"

#include "backend/ptx/lines.hpp"

namespace kbuild::tool::nvcc {
namespace {

using llvm::StringRef;
using slice::Printed;

/// Replaces the number after each `marker` by what `change` gives for it.
template <class Change>
std::string with_numbers(StringRef text, StringRef marker, Change change) {
  std::string out;
  for (std::size_t at = 0; (at = text.find(marker)) != StringRef::npos;) {
    out += text.take_front(at + marker.size());
    text = text.drop_front(at + marker.size());
    if (std::size_t number = 0; !text.consumeInteger(10, number)) out += change(number);
  }
  return out += text;
}

std::uint32_t origin_of(std::size_t line, const Printed& printed) {
  return line - 1 < printed.origins.size() ? printed.origins[line - 1] : Printed::nowhere;
}

void place(Diagnostic& diagnostic, const Printed& printed, const slice::Tokens& tokens) {
  const auto real_line = [&](std::size_t line) {
    const std::uint32_t origin = origin_of(line, printed);
    return cat(origin == Printed::nowhere ? line : tokens.place_of(origin).line);
  };
  diagnostic.message = with_numbers(diagnostic.message, "at line ", real_line);
  for (std::string& note : diagnostic.notes) note = with_numbers(note, "at line ", real_line);
  const std::uint32_t origin = origin_of(diagnostic.line, printed);
  if (origin == Printed::nowhere) return;
  const slice::Place start = tokens.place_of(origin);
  diagnostic.path = start.path;
  diagnostic.line = start.line;
  diagnostic.column = diagnostic.column == 0 ? 0 : start.column + diagnostic.column - 1;
  diagnostic.quoted =
      StringRef(tokens.text).substr(origin + 1 - start.column).split('\n').first.str();
}

std::string with_source_places(std::string_view ptx, const Printed& printed,
                               const slice::Tokens& tokens) {
  llvm::DenseMap<std::uint32_t, slice::Place> starts;
  return ptx::with_places(ptx, [&](ptx::Place place) {
    const std::uint32_t origin = origin_of(place.line, printed);
    if (origin == Printed::nowhere) return ptx::Place{place.file};
    const auto [start, is_new] = starts.try_emplace(origin);
    if (is_new) start->second = tokens.place_of(origin);
    return ptx::Place{place.file, start->second.line,
                      place.column == 0 ? 0 : start->second.column + place.column - 1};
  });
}

bool is_in_a_body(const Diagnostic& diagnostic, const slice::Slice& slice,
                  const slice::Outline& outline) {
  const slice::Tokens& tokens = outline.tokens;
  const auto is_before = [&](slice::Index at) {
    const slice::Place place = tokens.place_of(tokens.at(at).offset);
    return std::pair(place.line, place.column) < std::pair(diagnostic.line, diagnostic.column);
  };
  for (const unsigned id : slice.entries.set_bits()) {
    for (const slice::Body& body : outline.entries[id].bodies) {
      if (slice::unescaped(tokens.marker_at(tokens.at(body.open).offset).file) == diagnostic.path &&
          is_before(body.open) && !is_before(tokens.at(body.open).extent))
        return true;
    }
  }
  return false;
}

}  // namespace

std::vector<Diagnostic> placed_in_source(std::vector<Diagnostic> diagnostics,
                                         const slice::Slice& slice, const slice::Outline& outline) {
  for (Diagnostic& diagnostic : diagnostics) {
    if (!slice.printed.origins.empty()) place(diagnostic, slice.printed, outline.tokens);
  }
  return diagnostics;
}

std::vector<Diagnostic> true_of_source(std::vector<Diagnostic> diagnostics,
                                       const slice::Slice& slice, const slice::Outline& outline) {
  // Outside a function, what uses the thing may simply be in another slice.
  std::erase_if(diagnostics, [&](const Diagnostic& diagnostic) {
    return diagnostic.is_about_unused() && !is_in_a_body(diagnostic, slice, outline);
  });
  return diagnostics;
}

std::string with_source_lines(std::string ptx, const slice::Slice& slice,
                              const slice::Outline& outline) {
  if (!slice.printed.origins.empty() && StringRef(ptx).contains("\t.file\t"))
    ptx = with_source_places(ptx, slice.printed, outline.tokens);
  const std::vector<std::string>& lines = slice.printed.annotation_lines;
  if (lines.empty()) return ptx;
  return with_numbers(ptx, "20KbuildAnnotationLineILi", [&](std::size_t position) {
    return position < lines.size() ? lines[position] : cat(position);
  });
}

std::string stubs_with_source_lines(std::string_view stubs, const slice::Slice& slice,
                                    const slice::Outline& outline) {
  if (slice.printed.origins.empty()) return std::string(stubs);
  return with_numbers(stubs, "\n# ", [&](std::size_t line) {
    const std::uint32_t origin = origin_of(line, slice.printed);
    // The stubs number their own text from 1, where a slice has a marker.
    return cat(origin == Printed::nowhere ? line : outline.tokens.place_of(origin).line);
  });
}

}  // namespace kbuild::tool::nvcc
