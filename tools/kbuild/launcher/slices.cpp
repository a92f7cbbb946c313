#include "launcher/slices.hpp"

#include "backend/assemble/assemble.hpp"
#include "backend/assemble/line_numbers.hpp"
#include "backend/ptx/normalize.hpp"
#include "launcher/device_code.hpp"
#include "launcher/front_end.hpp"
#include "launcher/host_compilation.hpp"
#include "launcher/host_object.hpp"
#include "launcher/messages.hpp"
#include "launcher/modules.hpp"
#include "source/slice/lexer.hpp"

namespace kbuild::tool::launcher {
namespace {

using HostCode = DeviceCode::HostCode;

/// fatbinary compresses a larger cubin unasked, unless all compression is off.
constexpr std::size_t largest_plain_cubin = 10'000'000;

/// What the stages after cicc have made of one module.
struct Packed {
  Files files;
  std::map<const Stage*, std::string> logs;

  std::string take_result() { return std::move(files.at(Recipe::result_name)); }
};

std::string part_name(std::size_t number, std::size_t count) {
  return cat("module ", number + 1, " of ", count);
}

class SlicedCommand {
  using Role = Stage::Role;

 public:
  SlicedCommand(Work& work, const Texts& texts)
      : work_(work),
        recipe_(work.recipe),
        texts_(texts),
        compilers_(recipe_.all(Role::cicc)),
        front_end_(recipe_.first(Role::front_end)),
        codes_(compilers_.size()) {}

  Expected<Product> run() {
    if (front_end_ == nullptr && warnings_are_errors())
      return failure("warnings are errors, and only cicc reads its host code");
    if (front_end_ != nullptr && !llvm::is_contained(front_end_->arguments, "--gen_module_id_file"))
      return failure("cudafe++ needs cicc's id of the source");
    llvm::Error refusal = compile_both_sides();
    if (has_host_error_) {
      llvm::consumeError(std::move(refusal));
      return host_error();
    }
    KBUILD_CHECK(std::move(refusal));
    if (!host_) return make_image();
    KBUILD_CHECK(host_->finish(codes_.back()->instances()));
    return host_->outcome().succeeded ? make_object() : host_error();
  }

 private:
  bool warnings_are_errors() const { return work_.context.plan.flags.warnings_are_errors; }

  llvm::Error in_parallel(std::size_t count, llvm::function_ref<llvm::Error(std::size_t)> body) {
    const auto item = [&](std::size_t i) -> Expected<bool> {
      KBUILD_CHECK(body(i));
      return true;
    };
    return work_.context.scheduler.map<bool>(count, item).takeError();
  }

  llvm::Error compile_both_sides() {
    return in_parallel(codes_.size() + 1, [&](std::size_t i) -> llvm::Error {
      if (i == 0) return front_end_ != nullptr ? start_front_end() : llvm::Error::success();
      return has_host_error_ ? llvm::Error::success() : compile_device(i - 1);
    });
  }

  llvm::Error start_front_end() {
    KBUILD_CHECK(host_.emplace(work_, texts_.files).start());
    has_host_error_ = !host_->outcome().succeeded;
    return llvm::Error::success();
  }

  std::string front_end_log() const { return host_ ? host_->outcome().log : ""; }

  llvm::Error compile_device(std::size_t target) {
    const Stage& stage = *compilers_[target];
    std::unique_ptr<DeviceCode>& code = codes_[target];
    code = KBUILD_TRY(DeviceCode::of(work_, stage, texts_.files.at(stage.inputs.back())));
    // With no host's side, nothing else would notice an error or a kernel in host code.
    if (front_end_ != nullptr && !code->may_launch_toolkit_kernels()) {
      llvm::Error refusal = code->compile(HostCode::census);
      if (!refusal || refusal.isA<Hindered>() || has_host_error_) {
        has_short_census_ = true;
        return refusal;
      }
      llvm::consumeError(std::move(refusal));
    }
    return code->compile(HostCode::all);
  }

  Expected<Product> host_error() const {
    if (warnings_are_errors() || compilers_[0] < front_end_) return failure("it has an error");
    return Product{host_->outcome().status,
                   messages({{front_end_, without_unused(front_end_log())}})};
  }

  /// In the order in which nvcc would have run the stages, up to the last of these.
  std::string messages(std::map<const Stage*, std::string> logs) const {
    const Stage* last = logs.rbegin()->first;
    for (const auto& [stage, outcome] : texts_.outcomes) {
      if (stage < last) logs[stage] = outcome.log;
    }
    return join(logs, "", [](const auto& one) { return one.second; });
  }

  Expected<Product> finish(std::string bytes, const std::vector<Packed>& modules,
                           const std::string& host_log) const {
    std::map<const Stage*, std::string> logs;
    if (front_end_ != nullptr) logs[front_end_] = without_unused(front_end_log());
    for (std::size_t i = 0; i < codes_.size(); ++i)
      logs[compilers_[i]] = KBUILD_TRY(codes_[i]->log(front_end_log()));
    if (warnings_are_errors() &&
        llvm::any_of(logs, [](const auto& one) { return !one.second.empty(); }))
      return failure("it has a warning, and warnings are errors");
    for (const auto& [stage, first] : modules[0].logs) {
      std::vector<std::string> parts;
      parts.reserve(modules.size());
      for (const Packed& module : modules) parts.push_back(module.logs.at(stage));
      logs[stage] = ptxas_log(parts);
    }
    logs[&recipe_.stages.back()] += host_log;
    return Product{0, messages(std::move(logs)), std::move(bytes)};
  }

  std::vector<const ptx::Module*> targets() const {
    std::vector<const ptx::Module*> modules;
    modules.reserve(codes_.size());
    for (const auto& code : codes_) modules.push_back(&code->compilation().module);
    return modules;
  }

  /// For `-ptx`, `-cubin` and `-fatbin`, whose output is one module.
  Expected<Product> make_image() {
    std::vector<Packed> packed{KBUILD_TRY(assemble_module(Modules::whole(targets()), 0))};
    KBUILD_CHECK(make_fatbins(packed));
    return finish(packed[0].take_result(), packed, "");
  }

  Expected<HostText> host_text() const {
    const std::string stub_name = "./" + front_end_->value_of("--stub_file_name");
    for (std::size_t i = 0; i < compilers_.size(); ++i) {
      if (compilers_[i]->value_of("--stub_file_name") != stub_name) continue;
      const std::string stubs = work_.places.with_own_paths(codes_[i]->compilation().stub_text);
      return HostText::of(recipe_, host_->outcome().files[0], host_->outcome().files[1], stubs);
    }
    return failure("no run of cicc writes its stubs");
  }

  Expected<Product> make_object() {
    const HostText text = KBUILD_TRY(host_text());
    const Modules modules = KBUILD_TRY(Modules::divide(targets(), text.registered));
    Outcome compiled;
    std::vector<Packed> packed(modules.ptx.size());
    KBUILD_CHECK(in_parallel(packed.size() + 1, [&](std::size_t i) -> llvm::Error {
      if (i == 0) {
        compiled = KBUILD_TRY(compile_host(work_, text.files));
      } else {
        packed[i - 1] = KBUILD_TRY(assemble_module(modules, i - 1));
      }
      return llvm::Error::success();
    }));
    if (!compiled.succeeded) return failure("the host compiler fails");
    HostObject object = KBUILD_TRY(HostObject::open(std::move(compiled.files[0])));
    if (object.lacks_kernel()) {
      if (!has_short_census_.exchange(false))
        return failure("its host code launches a kernel that no slice has");
      work_.explain("all host code is searched for kernels, as the census has missed one");
      KBUILD_CHECK(in_parallel(codes_.size(),
                               [&](std::size_t i) { return codes_[i]->compile(HostCode::all); }));
      return make_object();
    }
    std::string place;
    if (object.needs_place()) {
      place = cat(absolute_path(recipe_.source), ' ', absolute_path(recipe_.output));
      work_.note_own_place();
    }
    KBUILD_CHECK(make_fatbins(packed));
    std::vector<std::string> fatbins;
    fatbins.reserve(packed.size());
    for (Packed& module : packed) fatbins.push_back(module.take_result());
    return finish(KBUILD_TRY(std::move(object).finish(fatbins, modules.homes, place)), packed,
                  compiled.log);
  }

  Expected<Outcome> assemble(const Stage& stage, const Files& files, const std::string& part) {
    if (!recipe_.has_lines()) return work_.run(stage, files, part);
    const std::string& ptx = files.at(stage.inputs[0]);
    LineNumbers numbers;
    Outcome outcome = KBUILD_TRY(work_.run(
        stage, {{stage.inputs[0], numbers.take_from(ptx, work_.context.snapshot)}}, part));
    if (outcome.files.empty() || numbers.write_into(outcome.files[0])) return outcome;
    return work_.run(stage, files, part, key_of_sources(ptx, work_.context.snapshot));
  }

  Expected<Packed> assemble_module(const Modules& modules, std::size_t number) {
    const std::vector<std::string>& ptx = modules.ptx[number];
    const std::string part = part_name(number, modules.ptx.size());
    Packed packed;
    Files& files = packed.files;
    for (std::size_t i = 0; i < compilers_.size(); ++i) {
      // A slice that has the source's own paths may have left relative ones.
      const auto absolute = [](std::string_view path) {
        return in_folder(real_path("."), slice::unescaped(path));
      };
      files[compilers_[i]->value_of("-o").substr(2)] =
          recipe_.has_lines() ? ptx::with_paths(ptx[i], absolute) : ptx[i];
    }
    const std::vector<const Stage*> assemblers = recipe_.all(Role::ptxas);
    auto outcomes = KBUILD_TRY(work_.context.scheduler.map<Outcome>(
        assemblers.size(), [&](std::size_t i) { return assemble(*assemblers[i], files, part); }));
    for (std::size_t i = 0; i < assemblers.size(); ++i) {
      if (!outcomes[i].succeeded) return failure("ptxas fails");
      if (!outcomes[i].files.empty())
        files[assemblers[i]->outputs[0]] = std::move(outcomes[i].files[0]);
      packed.logs[assemblers[i]] = std::move(outcomes[i].log);
    }
    return packed;
  }

  /// Whether the one cubin that nvcc makes for some architecture would be compressed.
  bool is_large(const std::vector<Packed>& modules) const {
    return llvm::any_of(recipe_.all(Role::ptxas), [&](const Stage* assembler) {
      if (assembler->outputs.empty()) return false;
      std::size_t total = 0;
      for (const Packed& module : modules) total += module.files.at(assembler->outputs[0]).size();
      return total > largest_plain_cubin;
    });
  }

  llvm::Error make_fatbins(std::vector<Packed>& modules) {
    const Stage* packer = recipe_.first(Role::fatbinary);
    if (packer == nullptr) return llvm::Error::success();
    // In CUDA 12, --compress-all would win over this.
    const bool is_off = llvm::StringRef(join(packer->arguments, "=")).contains("-compress=false");
    const bool compresses = !is_off && modules.size() > 1 && is_large(modules);
    return in_parallel(modules.size(), [&](std::size_t i) -> llvm::Error {
      Stage stage = for_module(*packer, i);
      if (compresses) stage.arguments.emplace_back("--compress-all");
      Outcome outcome =
          KBUILD_TRY(work_.run(stage, modules[i].files, part_name(i, modules.size())));
      if (!outcome.succeeded) return failure("fatbinary fails");
      modules[i].files.clear();
      modules[i].files[Recipe::result_name] = std::move(outcome.files[0]);
      modules[i].logs[packer] = std::move(outcome.log);
      return llvm::Error::success();
    });
  }

  /// Has fatbinary write the fatbin itself, and no C around it.
  static Stage for_module(Stage stage, std::size_t number) {
    for (std::string& word : stage.arguments) {
      // cuobjdump names the files that it extracts after this.
      if (number > 0 && word.starts_with("--ident="))
        word.insert(std::min(word.rfind('.'), word.size()), cat('_', number + 1));
    }
    std::erase_if(stage.arguments, [](const std::string& word) {
      return word.starts_with("--embedded-fatbin=") || word.starts_with("--create=");
    });
    stage.arguments.push_back(cat("--create=./", Recipe::result_name));
    stage.outputs = {Recipe::result_name};
    return stage;
  }

  Work& work_;
  const Recipe& recipe_;
  const Texts& texts_;
  std::vector<const Stage*> compilers_;
  const Stage* front_end_;
  std::vector<std::unique_ptr<DeviceCode>> codes_;  // as `compilers_`
  std::optional<FrontEnd> host_;
  std::atomic<bool> has_host_error_ = false;
  std::atomic<bool> has_short_census_ = false;
};

}  // namespace

Expected<Product> build_in_slices(Work& work, const Texts& texts) {
  return SlicedCommand(work, texts).run();
}

}  // namespace kbuild::tool::launcher
