#include "source/slice/print.hpp"

#include "source/slice/pragmas.hpp"

namespace kbuild::tool::slice {
namespace {

class Printer {
 public:
  Printer(const Outline& outline, const Reach& reach, Layout layout)
      : outline_(outline),
        tokens_(outline.tokens),
        reach_(reach),
        keeps_lines_(layout == Layout::as_source),
        joins_words_(layout == Layout::by_lines),
        annotation_line_(tokens_.dictionary.find("KbuildAnnotationLine")) {
    out_.text.reserve(reach.size() * 6);
  }

  Printed run() {
    for (const unsigned id : reach_.entries().set_bits()) {
      const Entry& entry = outline_.entries[id];
      enter(entry.block);
      Index begin = entry.begin;
      for (std::size_t i = 0; i < entry.bodies.size(); ++i) {
        if (reach_.has_body(entry, i) && !reach_.is_dormant(id)) continue;
        copy(begin, entry.bodies[i].open);
        reach_.has_body(entry, i) ? copy_dormant(entry.bodies[i]) : cut_body(entry.bodies[i]);
        begin = tokens_.after(entry.bodies[i].open);
      }
      copy(begin, entry.end);
    }
    enter(0);
    // What follows the slice must be read as it would be after the source.
    pass_pragmas(tokens_.size() + 1);
    return std::move(out_);
  }

 private:
  void line(std::string_view text, std::uint32_t origin = Printed::nowhere) {
    (out_.text += text) += '\n';
    if (keeps_lines_) return;
    // A raw string may hold line breaks.
    out_.origins.resize(out_.origins.size() + llvm::StringRef(text).count('\n') + 1, origin);
  }

  void mark(std::string_view file, bool is_system, std::size_t number) {
    line(cat("# ", number, " \"", file, is_system ? "\" 3" : "\""));
    file_ = file;
    is_system_ = is_system;
  }

  /// Says which file the text at `offset` is from, and whether warnings about it are wanted.
  void locate(std::uint32_t offset) {
    if (offset < marker_begin_ || offset >= marker_end_) {
      marker_ = &tokens_.marker_at(offset);
      marker_begin_ = marker_->offset;
      marker_end_ = marker_ == &tokens_.markers.back() ? UINT32_MAX : marker_[1].offset;
    }
    if (keeps_lines_) {
      const Place place = tokens_.place_of(offset);
      mark(marker_->file, marker_->is_system, place.line);
      out_.text.append(place.column - 1, ' ');
    } else if (marker_->is_system != is_system_ || marker_->file != file_) {
      mark(marker_->file, marker_->is_system, out_.origins.size() + 2);
    }
  }

  void print_pragma(const Pragma& pragma) {
    locate(pragma.offset);
    line(pragma.text, pragma.offset);
  }

  /// Deals with those up to the token `next`, which is about to be printed.
  void pass_pragmas(Index next) {
    std::vector<const Pragma*> run;
    for (; pragma_ < tokens_.pragmas.size() && tokens_.pragmas[pragma_].next <= next; ++pragma_) {
      const Pragma& pragma = tokens_.pragmas[pragma_];
      if (pragma.next == next || scope_of_pragma(pragma.text) != PragmaScope::next)
        add_pragma(run, pragma);
    }
    for (const Pragma* pragma : run) print_pragma(*pragma);
  }

  void copy(Index begin, Index end) {
    if (begin == end) return;
    pass_pragmas(begin);
    if (keeps_lines_) {
      locate(tokens_.at(begin).offset);
      line(between(begin, end));
      while (pragma_ < tokens_.pragmas.size() && tokens_.pragmas[pragma_].next < end) ++pragma_;
      return;
    }
    for (Index at = begin; at < end;) {
      if (pragma_ < tokens_.pragmas.size() && tokens_.pragmas[pragma_].next == at) pass_pragmas(at);
      const Index first = at++;
      while (at < end && continues_line(at)) ++at;
      locate(tokens_.at(first).offset);
      if (is_annotation_line(first)) {
        line(cat(out_.annotation_lines.size()));
        out_.annotation_lines.emplace_back(tokens_.spelling(first));
      } else {
        line(between(first, at), tokens_.at(first).offset);
      }
    }
  }

  bool continues_line(Index at) const {
    const Token& last = tokens_.at(at - 1);
    const std::uint32_t offset = tokens_.at(at).offset;
    const bool is_near =
        joins_words_ ? !llvm::StringRef(tokens_.text).slice(last.offset, offset).contains('\n')
                     : offset == last.end();
    return is_near && !is_annotation_line(at) && !is_annotation_line(at - 1);
  }

  bool is_annotation_line(Index at) const {
    return tokens_[at] == word::literal && tokens_[at - 2] == annotation_line_ &&
           annotation_line_ != word::none;
  }

  std::string_view between(Index begin, Index end) const {
    const std::uint32_t offset = tokens_.at(begin).offset;
    return tokens_.text.substr(offset, tokens_.at(end - 1).end() - offset);
  }

  /// In its place stands an instruction that does not exist, so no device code can use it
  /// unnoticed. It needs no result, and stands as a system header so that nothing is said of it.
  void cut_body(const Body& body) {
    mark(file_, true, keeps_lines_ ? 1 : out_.origins.size() + 2);
    line(cat("{asm volatile(\"", cut_body_mark, body.is_kernel ? ";\");}" : ";\");for(;;);}"));
  }

  void copy_dormant(const Body& body) {
    mark(file_, true, keeps_lines_ ? 1 : out_.origins.size() + 2);
    line(cat("{asm volatile(\"", cut_body_mark, ";\");if constexpr(false)"));
    copy(body.open, tokens_.after(body.open));
    line("}");
  }

  bool is_within(std::uint32_t block, std::uint32_t outer) const {
    while (block > outer) block = outline_.blocks[block].parent;
    return block == outer;
  }

  void enter(std::uint32_t block) {
    for (; !is_within(block, block_); block_ = outline_.blocks[block_].parent) {
      const Index close = tokens_.at(outline_.blocks[block_].open).extent;
      copy(close, close + 1);
    }
    if (block == block_) return;
    const Block& inner = outline_.blocks[block];
    enter(inner.parent);
    copy(inner.begin, inner.open + 1);
    block_ = block;
  }

  const Outline& outline_;
  const Tokens& tokens_;
  const Reach& reach_;
  bool keeps_lines_;
  bool joins_words_;
  Word annotation_line_;
  std::uint32_t block_ = 0;
  std::size_t pragma_ = 0;  // the first that has not been dealt with
  const Marker* marker_ = nullptr;
  std::uint32_t marker_begin_ = 0, marker_end_ = 0;
  std::string_view file_;
  bool is_system_ = false;
  Printed out_;
};

}  // namespace

Printed print(const Outline& outline, const Reach& reach, Layout layout) {
  return Printer(outline, reach, layout).run();
}

}  // namespace kbuild::tool::slice
