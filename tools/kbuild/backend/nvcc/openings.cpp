#include "backend/nvcc/openings.hpp"

#include <map>

#include "support/text_file.hpp"

namespace kbuild::tool::nvcc {
namespace {

constexpr std::size_t most_headers_entered = 16;
constexpr std::size_t most_copies = 200;

/// A system header would lose its standing in a copy.
bool can_be_copied(const std::string& path, const View& view) {
  return View::is_users(path) && path.find_first_of("\"\\") == std::string::npos &&
         llvm::none_of(view.system_include_dirs,
                       [&](const std::string& dir) { return !below(dir, path).empty(); });
}

/// An `#include` that finds the same header from the top of the view.
std::string relocated(const HeaderUse& header, const std::optional<FoundHeader>& found) {
  return found && found->is_beside ? cat("#include \"", found->path, "\"\n")
                                   : cat("#include <", header.name, ">\n");
}

class OpeningFinder {
 public:
  OpeningFinder(const Context& context, const View& view, InputRecorder& inputs)
      : context_(context), view_(view), inputs_(inputs) {}

  std::vector<Opening> run(const std::string& source) {
    const Snapshot::File* file = inputs_.look_up("", source);
    if (file == nullptr || !can_be_copied(source, view_)) return {};
    openings_.push_back({"", {{source, 0}}});
    enter(source, *file, {});
    return std::move(openings_);
  }

 private:
  /// From `#if` to `#endif`. Its lines keep their numbers, which a macro in a condition may ask
  /// for.
  std::string conditional(const std::string& path, const Snapshot::File& file,
                          llvm::ArrayRef<FileFacts::Leading> lines) {
    const llvm::StringRef original = file.text;
    std::size_t from = lines[0].begin;
    std::string text = cat("#line ", original.take_front(from).count('\n') + 1, '\n');
    for (const FileFacts::Leading& line : lines) {
      if (!line.header) continue;
      const HeaderUse& header = context_.facts.get(file, true).headers[*line.header];
      text += original.slice(from, line.begin);
      text += relocated(header, find_header(header, path, view_, inputs_));
      text.append(std::max<std::size_t>(original.slice(line.begin, line.end).count('\n'), 1) - 1,
                  '\n');
      from = line.end;
    }
    return cat(text, original.slice(from, lines.back().end).str(), '\n');
  }

  void enter(const std::string& path, const Snapshot::File& file, Opening opening) {
    const FileFacts& facts = context_.facts.get(file, true);
    opening.cuts.push_back({path});
    for (llvm::ArrayRef<FileFacts::Leading> rest = facts.leading; !rest.empty();) {
      const auto lines = rest.take_front(
          rest.take_while(std::mem_fn(&FileFacts::Leading::is_conditional)).size() + 1);
      rest = rest.drop_front(lines.size());
      const FileFacts::Leading& line = lines.back();
      opening.cuts.back().offset = line.end;
      if (lines.size() > 1) {
        opening.directives += conditional(path, file, lines);
        opening.ends_in_users_header = false;
        if (llvm::any_of(lines, [](const auto& one) { return one.header.has_value(); }))
          openings_.push_back(opening);
        continue;
      }
      if (!line.header) {
        opening.directives += cat(file.text.substr(line.begin, line.end - line.begin), '\n');
        continue;
      }
      const HeaderUse& header = facts.headers[*line.header];
      const auto found = find_header(header, path, view_, inputs_);
      opening.ends_in_users_header = found && can_be_copied(found->path, view_);
      if (opening.ends_in_users_header && seen_.size() < most_headers_entered &&
          seen_.insert(found->file->state.contents).second)
        enter(found->path, *found->file, opening);
      opening.directives += relocated(header, found);
      openings_.push_back(opening);
    }
  }

  const Context& context_;
  const View& view_;
  InputRecorder& inputs_;
  std::set<Hash> seen_;
  std::vector<Opening> openings_;
};

class Copier {
 public:
  Copier(const FilesByContents& read, const std::string& stem, const Context& context,
         const View& view, InputRecorder& inputs)
      : read_(read), once_(read), stem_(stem), context_(context), view_(view), inputs_(inputs) {}

  std::optional<Remainder> run(const Opening& opening) {
    std::vector<const Snapshot::File*> files;
    for (const Opening::Cut& cut : opening.cuts) {
      const Snapshot::File& file = *files.emplace_back(inputs_.look_up("", cut.path));
      // Then the opening did not really end inside it.
      if (read_.contains(file.state.contents)) return std::nullopt;
      if (!context_.facts.get(file, true).is_once) continue;
      // In the main file it draws a warning.
      if (files.size() == 1) return std::nullopt;
      cut_once_.insert(file.state.contents);
      once_.emplace(file.state.contents, cut.path);
    }
    out_.replaced = cut_once_;
    for (std::size_t i = files.size(); i-- > 0;) {
      const std::size_t index = reserve(opening.cuts[i].path);
      out_.directives += cat("#include \"", out_.copies[index].name, "\"\n");
      fill(index, *files[i], opening.cuts[i].offset);
    }
    return is_faithful_ ? std::optional(std::move(out_)) : std::nullopt;
  }

 private:
  std::size_t reserve(const std::string& path) {
    out_.copies.push_back({cat(stem_, '_', out_.copies.size(), ".h"), path});
    return out_.copies.size() - 1;
  }

  static bool has_lone_return(std::string_view text) {
    for (std::size_t at = text.find('\r'); at != std::string_view::npos;
         at = text.find('\r', at + 1)) {
      if (text.substr(at + 1, 1) != "\n") return true;
    }
    return false;
  }

  void fill(std::size_t index, const Snapshot::File& file, std::size_t from) {
    const FileFacts& facts = context_.facts.get(file, true);
    const std::string path = out_.copies[index].original;
    const llvm::StringRef original = file.text;
    is_faithful_ = is_faithful_ && !facts.computes_include && !facts.hides_lookup &&
                   !facts.tells_time && !facts.asks_for_main_file &&
                   (facts.is_once || !may_be_once(original)) && !has_lone_return(original) &&
                   !has_wide_encoding(original) && out_.copies.size() <= most_copies;
    from = std::max(from, original.size() - without_mark(original).size());
    std::string text =
        cat("#line ", original.take_front(from).count('\n') + 1, " \"", path, "\"\n");
    for (const HeaderUse& header : facts.headers) {
      is_faithful_ = is_faithful_ && !header.next && !(header.only_tested && header.quoted);
      if (!is_faithful_) return;
      if (header.only_tested || header.begin < from) continue;
      text += original.slice(from, header.begin);
      const std::string line = replacement(header, path);
      const std::size_t lines = original.slice(header.begin, header.end).count('\n');
      text += line + std::string(std::max<std::size_t>(lines, 1) - 1, '\n');
      from = header.end;
    }
    out_.copies[index].text = text += original.substr(from);
  }

  std::string replacement(const HeaderUse& header, const std::string& includer) {
    const auto found = find_header(header, includer, view_, inputs_);
    if (!found || !can_be_copied(found->path, view_)) return relocated(header, found);
    const Hash contents = found->file->state.contents;
    const bool is_once = context_.facts.get(*found->file, true).is_once;
    const std::string identity = real_path(view_.real(found->path));
    if (is_once) {
      // Compilers differ on whether a twin of such a file counts as the file.
      const std::string& first = once_.try_emplace(contents, found->path).first->second;
      is_faithful_ = is_faithful_ && real_path(view_.real(first)) == identity;
      if (read_.contains(contents) || cut_once_.contains(contents)) return "\n";
      out_.replaced.insert(contents);
    }
    const auto [copy, is_new] = by_path_.try_emplace(identity);
    if (is_new) {
      copy->second = reserve(found->path);
      fill(copy->second, *found->file, 0);
    }
    // A copy has one name for `__FILE__` and for messages.
    is_faithful_ = is_faithful_ && out_.copies[copy->second].original == found->path;
    return cat("#include \"", out_.copies[copy->second].name, "\"\n");
  }

  const FilesByContents& read_;
  FilesByContents once_;
  const std::string& stem_;
  const Context& context_;
  const View& view_;
  InputRecorder& inputs_;
  std::set<Hash> cut_once_;
  std::map<std::string, std::size_t> by_path_;
  Remainder out_;
  bool is_faithful_ = true;
};

}  // namespace

std::vector<Opening> openings_of(const Source& source, const Context& context,
                                 InputRecorder& inputs) {
  return OpeningFinder(context, context.plan.view_of(source), inputs).run(source.view_path());
}

std::optional<Remainder> Remainder::of(const Source& source, const Opening& opening,
                                       const FilesByContents& read, const std::string& stem,
                                       const Context& context, InputRecorder& inputs) {
  return Copier(read, stem, context, context.plan.view_of(source), inputs).run(opening);
}

}  // namespace kbuild::tool::nvcc
