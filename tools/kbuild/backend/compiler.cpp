#include "backend/compiler.hpp"

#include "backend/ptx/normalize.hpp"
#include "engine/workspace.hpp"
#include "support/process.hpp"

namespace kbuild::tool {

void Reads::note(const FileFacts& facts, bool is_librarys) {
  if (facts.tells_time) why_unrepeatable = "it uses the date or the time, so it is never cached";
  if (facts.hides_lookup || (facts.tests_through_macro && !is_librarys))
    why_unrepeatable = "kbuild cannot tell which files it tests for, so it is always preprocessed";
  asks_for_main_file = asks_for_main_file || facts.asks_for_main_file;
}

void Reads::add(const Reads& other) {
  files.add(other.files.inputs());
  if (other.why_unrepeatable) why_unrepeatable = other.why_unrepeatable;
  lacks_files = lacks_files || other.lacks_files;
  asks_for_main_file = asks_for_main_file || other.asks_for_main_file;
}

Key& add_flags(Key& key, const Plan& plan, const View& view) {
  const Flags& flags = plan.flags;
  std::vector<std::string> places;
  places.reserve(view.links.size());
  for (const View::Link& link : view.links)
    places.push_back(flags.records_paths() ? link.folder : link.name);
  return key.add("the compilers' environment", compiler_environment())
      .add("the include folders", places, view.include_dirs, view.system_include_dirs,
           view.pre_includes)
      .add("the definitions", flags.macros, flags.stand_in)
      .add("a file that a flag names", flags.named.contents)
      .add("the flags", flags.nvcc, flags.line_info, flags.debug, flags.relocatable);
}

Expected<ptx::Module> read_ptx(std::string text, const Plan& plan, const Source& source,
                               ptx::IsUsers is_users) {
  if (plan.flags.records_paths()) {
    text = ptx::with_paths(text,
                           [&](std::string_view path) { return plan.view_of(source).real(path); });
  }
  if (!plan.flags.relocatable) return ptx::Module::parse(text, is_users);
  const ptx::Module module = KBUILD_TRY(ptx::Module::parse(text));
  return ptx::Module::parse(
      ptx::with_unique_locals(text, module, Hash::of(source.module).hex().substr(0, 12)), is_users);
}

std::string with_view_paths(std::string_view ptx, std::string_view real_view) {
  return ptx::with_paths(ptx, [&](std::string_view path) {
    for (const std::string_view name : {own_folder, real_view}) {
      if (!below(name, path).empty()) return std::string(below(name, path));
    }
    return std::string(path);
  });
}

std::string probe_text(const Question& question) {
  std::string text = question.text;
  for (std::size_t i = 0; i < question.addresses.size(); ++i) {
    text +=
        cat("__attribute__((device)) auto kbuild_kept_", i, " = ", question.addresses[i], ";\n");
  }
  return text;
}

}  // namespace kbuild::tool
