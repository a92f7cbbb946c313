#pragma once

#include <optional>
#include <string>
#include <vector>

#include "artifacts/encoding.hpp"

namespace kbuild::tool {

using artifacts::Hash;

/// What a cached result depends on, as labelled fields, so that two keys can say how they differ.
class Key {
 public:
  template <class... Values>
  Key& add(std::string label, const Values&... values) {
    const std::string bytes = artifacts::encode(values...);
    if (text_) *text_ += artifacts::encode(label, bytes);
    fields_.push_back({std::move(label), Hash::of(bytes)});
    return *this;
  }

  /// Keeps the fields that are added from now on in full, for a stronger hash than ours.
  void keep_text() { text_.emplace(); }
  const std::string& text() const { return *text_; }

  Hash hash() const { return Hash::of(artifacts::encode(*this)); }

  /// The labels of the fields that `other` lacks, or has with another value.
  std::vector<std::string> differences(const Key& other) const {
    std::vector<std::string> labels;
    for (std::size_t i = 0; i < fields_.size(); ++i) {
      if (i >= other.fields_.size() || fields_[i].value != other.fields_[i].value) {
        labels.push_back(fields_[i].label);
      }
    }
    return labels;
  }

  static void fields(auto& self, auto& visit) { visit(self.fields_); }

 private:
  struct Field {
    std::string label;
    Hash value;
    static void fields(auto& self, auto& visit) { visit(self.label, self.value); }
  };

  std::vector<Field> fields_;
  std::optional<std::string> text_;
};

}  // namespace kbuild::tool
