#pragma once

#include "engine/inputs.hpp"
#include "engine/steps.hpp"

namespace kbuild::tool {

/// The results of a step that learns which files it reads only as it runs. Each holds for as long
/// as those files are as they were.
///
/// This machine keeps a list of a few results, each with its files. A remote cannot be trusted with
/// our quick hash, and has two entries under SHA-256: one with the paths that the last run looked
/// at, and one, under what is at those paths now, with the result.
class Manifest {
 public:
  template <class T>
  struct Hit : Done<T> {
    std::vector<Input> inputs;
  };

  /// With `programs`, the paths of all that the step runs, other machines share its results. Its
  /// key must then have kept its text.
  Manifest(Steps& steps, Snapshot& snapshot, const View& view, Step step,
           std::vector<std::string> programs = {});

  template <class T>
  std::optional<Hit<T>> find() {
    for (const Result& result : results_) {
      if (first_change(result.inputs, *snapshot_, *view_)) continue;
      if (auto value = steps_->storage_.get<T>(result.name))
        return Hit<T>{{std::move(*value), Origin::cache}, result.inputs};
    }
    auto shared = find_shared();
    auto value = shared ? artifacts::decode<T>(shared->value) : std::nullopt;
    if (!value) return std::nullopt;
    steps_->storage_.put(add_result(shared->inputs), *value);
    return Hit<T>{{std::move(*value), Origin::remote_cache}, std::move(shared->inputs)};
  }

  template <class T>
  void store(const T& value, std::vector<Input> inputs) {
    if (const auto key = shared_key(true)) share(*key, inputs, artifacts::encode(value));
    steps_->storage_.put(add_result(std::move(inputs)), value);
  }

  bool is_empty() const { return results_.empty(); }
  /// After `find` has found nothing.
  std::string explain_miss() const;
  const Key& key() const { return step_.inputs; }

 private:
  struct Result {
    std::vector<Input> inputs;
    Hash name;
    static void fields(auto& self, auto& visit) { visit(self.inputs, self.name); }
  };

  /// Gives the name to keep its value under.
  Hash add_result(std::vector<Input> inputs);
  /// Nothing where it is not shared.
  std::optional<std::string> shared_key(bool to_write);
  std::string with_contents(std::string key, const std::vector<std::string>& paths);
  std::optional<Hit<std::string>> find_shared();
  void share(const std::string& key, const std::vector<Input>& inputs, std::string bytes);

  Steps* steps_;
  Snapshot* snapshot_;
  const View* view_;
  Step step_;
  std::vector<std::string> programs_;
  Hash name_;
  std::vector<Result> results_;  // the latest first
};

}  // namespace kbuild::tool
