#pragma once

#include <map>

#include "package/tuning/tuning_file.hpp"

namespace kbuild::tool {

/// Each shape, by the sizes in which the table's shapes differ.
std::vector<CallWords> distinguishing_sizes(const TuningTable& table);

/// The winner of each shape, and the rejected variants. `earlier_choices` go by shape.
std::string summary_of(const TuningTable& table,
                       const std::map<std::size_t, std::string>& earlier_choices);

inline constexpr std::string_view chart_start = "<svg id=\"kbuild-tuning\"";

/// Time against size for the leading variants, as SVG with a panel for each table.
std::string chart_of(const Tuning& tuning);

}  // namespace kbuild::tool
