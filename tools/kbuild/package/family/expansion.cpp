#include "package/family/expansion.hpp"

#include "artifacts/contract_tokens.hpp"
#include "package/family/axes.hpp"
#include "package/reflect/probe.hpp"
#include "package/reflect/spelling.hpp"

namespace kbuild::tool {
namespace {

using artifacts::AxisValue;

bool is_one_word(std::string_view text) { return llvm::all_of(text, artifacts::is_word_char); }

/// A listed value, as the compiler understood it.
struct Point {
  AxisValue value;
  std::string in_code;
  std::string in_contract;
};

Point point_of(const Axis& axis, const std::string& spelling, const ParamType& answer) {
  Point point{
      {.axis = axis.name, .spelling = spelling, .is_tuned = axis.is_tuned}, spelling, spelling};
  artifacts::Constant& label = point.value.label;
  point.value.is_type = answer.pointee.align == 2;
  if (point.value.is_type) {
    label.name = overload_suffix({&answer.type, 1}).substr(1);
    return point;
  }
  label = {"", answer.pointee.size, answer.pointee.align == 1};
  const std::string number = artifacts::integer_text(label.value());
  const std::string last_word = spelling.substr(spelling.rfind(':') + 1);
  const std::string type = canonical(*answer.type);
  if (type == "bool") {
    label.name = label.bits != 0 ? "true" : "false";
  } else if (answer.type->kind == artifacts::Term::Kind::name && artifacts::is_name(last_word) &&
             is_one_word(last_word)) {
    label.name = last_word;
  } else {
    label.name = label.is_negative ? "neg" + number.substr(1) : number;
  }
  if (!is_one_word(spelling)) point.in_code = cat('(', spelling, ')');
  point.in_contract = label.is_negative ? cat('(', number, ')') : number;
  return point;
}

class FamilyExpander {
 public:
  FamilyExpander(const FamilyRecord& record, Axes axes, Translation& translation)
      : record_(record),
        annotation_(record.annotation),
        axes_(std::move(axes)),
        translation_(translation) {}

  llvm::Error add_to(Expansion& expansion) {
    KBUILD_CHECK(learn_points());
    const std::vector<Combination> combinations = KBUILD_TRY(allowed_combinations());
    if (combinations.empty()) return failure("where(...) allows no combination");
    if (combinations.size() + expansion.members.size() > artifacts::max_variants)
      return failure("a source has at most ", artifacts::max_variants,
                     " variants; list fewer values");
    expansion.templates.insert(kernel_identifier(record_.kernel));
    for (const Combination& combination : combinations) KBUILD_CHECK(add(combination, expansion));
    return llvm::Error::success();
  }

 private:
  using Combination = std::vector<std::size_t>;

  llvm::Error learn_points() {
    Probe probe;
    for (const Axis& axis : axes_.all) {
      for (const std::string& value : axis.values) probe.ask_argument(annotation_.scope, value);
    }
    KBUILD_CHECK(probe.run(translation_));
    std::size_t question = 0;
    for (const Axis& axis : axes_.all) {
      std::vector<Point>& points = points_.emplace_back();
      for (const std::string& value : axis.values) {
        const auto& answer = probe.answer(question++);
        if (!answer || answer->params.size() != 1) {
          return failure('\'', value, "', along ", axis.name,
                         ", is neither a type nor an integer constant at the end of the source");
        }
        points.push_back(point_of(axis, value, answer->params[0]));
      }
    }
    return llvm::Error::success();
  }

  std::string written(std::string_view text, const Combination& combination,
                      std::string Point::*form) const {
    std::vector<std::string> values;
    values.reserve(combination.size());
    for (std::size_t i = 0; i < combination.size(); ++i)
      values.push_back(points_[i][combination[i]].*form);
    return axes_.substituted(text, values);
  }

  Expected<std::vector<Combination>> allowed_combinations() {
    std::vector<Combination> all = axes_.combinations();
    if (axes_.condition.empty()) return all;
    const auto condition_of = [&](const Combination& combination) {
      return written(axes_.condition, combination, &Point::in_code);
    };
    Probe probe;
    for (const Combination& combination : all)
      probe.ask_value(annotation_.scope, "", condition_of(combination));
    KBUILD_CHECK(probe.run(translation_));
    std::vector<Combination> allowed;
    for (std::size_t i = 0; i < all.size(); ++i) {
      const auto& answer = probe.answer(i);
      if (!answer || answer->params.size() != 1)
        return failure("where", condition_of(all[i]), " is not a constant that the compiler knows");
      if (answer->params[0].pointee.size != 0) allowed.push_back(std::move(all[i]));
    }
    return allowed;
  }

  llvm::Error add(const Combination& combination, Expansion& expansion) const {
    Expansion::Member member{{.family = given_name(annotation_.name)},
                             {annotation_.path, annotation_.line, expansion.members.size()}};
    std::string name = member.variant.family;
    for (std::size_t i = 0; i < combination.size(); ++i)
      name += '_' + member.variant.values.emplace_back(points_[i][combination[i]].value).label.name;
    if (!expansion.members.emplace(name, std::move(member)).second)
      return failure("two variants would both be ", name, "; list each value once");
    const std::string line =
        cat("KBUILD_DETAIL_ANNOTATE(", quoted_literal(name), ", ",
            quoted_literal(written(annotation_.contract, combination, &Point::in_contract)), ", ",
            written(record_.kernel, combination, &Point::in_code), ");");
    expansion.appendix += cat("#line ", annotation_.line, ' ', quoted_literal(annotation_.path),
                              '\n', in_scope(annotation_.scope, line), '\n');
    return llvm::Error::success();
  }

  const FamilyRecord& record_;
  const Annotation& annotation_;
  Axes axes_;
  Translation& translation_;
  std::vector<std::vector<Point>> points_;  // by axis
};

llvm::Error expand(const FamilyRecord& record, Translation& translation,
                   llvm::ArrayRef<std::string> further_values, Expansion& expansion) {
  Axes axes = KBUILD_TRY(Axes::parse(record.axes));
  for (Axis& axis : axes.all) {
    for (llvm::StringRef value : further_values) {
      if (value.consume_front(cat(given_name(record.annotation.name), ' ', axis.name, ' ')))
        axis.values.push_back(value.str());
    }
  }
  return FamilyExpander(record, std::move(axes), translation).add_to(expansion);
}

}  // namespace

void Expansion::mark(std::vector<FoundKernel>& kernels) const {
  for (FoundKernel& kernel : kernels) {
    for (Annotation& annotation : kernel.annotations) {
      const auto member = members.find(annotation.name);
      if (member != members.end()) annotation.variant = member->second.variant;
    }
  }
}

Expansion expand_families(const std::vector<FamilyRecord>& records, Translation& translation,
                          llvm::ArrayRef<std::string> further_values) {
  Expansion expansion;
  for (const FamilyRecord& record : records) {
    if (llvm::Error error = expand(record, translation, further_values, expansion)) {
      expansion.errors.push_back(error_at(
          record.annotation,
          cat("in the family ", record.annotation.name, ": ", toString(std::move(error)))));
    }
  }
  return expansion;
}

void order_variants(std::vector<Expansion>& expansions) {
  // Each architecture counts its own members, so a variant's first position stands for it.
  std::map<std::string, const Expansion::Member*> by_name;
  for (const Expansion& expansion : expansions) {
    for (const auto& [name, member] : expansion.members) by_name.emplace(name, &member);
  }
  std::vector<std::pair<std::string, const Expansion::Member*>> all(by_name.begin(), by_name.end());
  llvm::stable_sort(
      all, [](const auto& a, const auto& b) { return a.second->position < b.second->position; });
  std::map<std::string, std::uint32_t> counts;
  for (const auto& [name, first] : all) {
    const std::uint32_t order = counts[first->variant.family]++;
    for (Expansion& expansion : expansions) {
      const auto member = expansion.members.find(name);
      if (member != expansion.members.end()) member->second.variant.order = order;
    }
  }
}

}  // namespace kbuild::tool
