#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/FormatVariadic.h>

#include <cmath>

#include "commands/tune/summary.hpp"
#include "package/tuning/baking.hpp"

namespace kbuild::tool {
namespace {

constexpr int panel_width = 960;
constexpr int panel_height = 400;
// The edges of the plot in a panel. The legend lies to its right.
constexpr double plot_left = 80, plot_right = 660, plot_top = 50, plot_bottom = 340;
// Okabe and Ito's colours, which people with any colour vision can tell apart.
constexpr std::array line_colours{"#0072b2", "#d55e00", "#009e73", "#cc79a7",
                                  "#e69f00", "#56b4e9", "#000000"};

std::string svg_text(double x, double y, std::string_view anchor, llvm::StringRef text) {
  std::string escaped;
  llvm::raw_string_ostream out(escaped);
  llvm::printHTMLEscaped(text, out);
  return llvm::formatv("<text x=\"{0:f1}\" y=\"{1:f1}\" text-anchor=\"{2}\">{3}</text>\n", x, y,
                       anchor, out.str());
}

std::string svg_line(double x1, double y1, double x2, double y2, std::string_view colour) {
  return llvm::formatv("<path d=\"M{0:f1} {1:f1}L{2:f1} {3:f1}\" stroke=\"{4}\"/>\n", x1, y1, x2,
                       y2, colour);
}

class LogarithmicAxis {
 public:
  LogarithmicAxis(double start, double end) : start_(start), end_(end) {}

  void cover(double value) {
    lowest_ = std::min(lowest_, std::log2(value) - 0.2);
    highest_ = std::max(highest_, std::log2(value) + 0.2);
  }
  double place_of(double value) const {
    return start_ + (end_ - start_) * (std::log2(value) - lowest_) / (highest_ - lowest_);
  }
  /// Powers of two where the range has enough of them.
  std::vector<double> ticks() const {
    const double range = highest_ - lowest_;
    const double step = range < 2 ? 0.25 : std::ceil(range / 8);
    std::vector<double> values;
    for (auto i = std::lround(std::ceil(lowest_ / step)); static_cast<double>(i) * step <= highest_;
         ++i)
      values.push_back(std::exp2(static_cast<double>(i) * step));
    return values;
  }

 private:
  double start_, end_;
  double lowest_ = HUGE_VAL, highest_ = -HUGE_VAL;
};

/// Those that win the most shapes, and after them those that come second.
std::vector<const TuningRow*> leaders_of(const TuningTable& table) {
  std::map<const TuningRow*, std::size_t> scores;
  for (std::size_t shape = 0; shape < table.shapes.size(); ++shape) {
    const std::vector<const TuningRow*> ranking = table.ranking(shape);
    if (!ranking.empty()) scores[ranking[0]] += table.shapes.size() + 1;
    if (ranking.size() > 1) ++scores[ranking[1]];
  }
  const auto rows = llvm::make_first_range(scores);
  std::vector<const TuningRow*> leaders(rows.begin(), rows.end());
  llvm::stable_sort(leaders, [&](auto* a, auto* b) { return scores[a] > scores[b]; });
  leaders.resize(std::min(leaders.size(), line_colours.size()));
  return leaders;
}

class Panel {
 public:
  explicit Panel(const TuningTable& table) : table_(table), leaders_(leaders_of(table)) {
    const std::vector<CallWords> sizes = distinguishing_sizes(table);
    for (std::size_t shape = 0; shape < sizes.size(); ++shape) {
      double product = 1;
      for (const artifacts::Constant& size : sizes_in(sizes[shape]))
        product *= std::max(1.0, std::fabs(static_cast<double>(size.value())));
      product = std::min(product, 1e300);
      shapes_.emplace(product, shape);
      across_.cover(product);
      for (const TuningRow* row : leaders_) {
        if (row->cells[shape].is_timed()) up_.cover(time_of(*row, shape));
      }
      size_name_ = join(sizes_in(sizes[shape]), " * ", [](const auto& size) { return size.name; });
    }
  }

  std::string svg() const {
    std::string text = svg_text(plot_left, 28, "start", cat(table_.subject(), " on ", table_.gpu));
    if (leaders_.empty()) return text;
    for (const double size : across_.ticks()) {
      const double x = across_.place_of(size);
      text += svg_line(x, plot_top, x, plot_bottom, "#ddd") +
              svg_text(x, plot_bottom + 18, "middle",
                       size < 1e7 ? llvm::formatv("{0:f0}", size).str()
                                  : llvm::formatv("{0:e1}", size).str());
    }
    for (const double time : up_.ticks()) {
      const double y = up_.place_of(time);
      text += svg_line(plot_left, y, plot_right, y, "#ddd") +
              svg_text(plot_left - 6, y + 4, "end",
                       llvm::formatv(time < 8 ? "{0:f2} us" : "{0:f0} us", time).str());
    }
    text += svg_text((plot_left + plot_right) / 2, plot_bottom + 40, "middle", size_name_);
    for (std::size_t i = leaders_.size(); i-- > 0;) text += line_of(i);
    return text;
  }

 private:
  static double time_of(const TuningRow& row, std::size_t shape) {
    return static_cast<double>(row.cells[shape].nanoseconds) / 1000;
  }

  std::string line_of(std::size_t leader) const {
    const TuningRow& row = *leaders_[leader];
    const char* colour = line_colours[leader];
    std::string points, dots;
    for (const auto& [size, shape] : shapes_) {
      if (!row.cells[shape].is_timed()) continue;
      const double x = across_.place_of(size), y = up_.place_of(time_of(row, shape));
      points += llvm::formatv("{0:f1},{1:f1} ", x, y);
      dots += llvm::formatv("<circle cx=\"{0:f1}\" cy=\"{1:f1}\" r=\"3\"/>", x, y);
    }
    const double y = plot_top + 10 + 22 * static_cast<double>(leader);
    return cat("<g stroke-width=\"2\" fill=\"", colour, "\"><polyline fill=\"none\" stroke=\"",
               colour, "\" points=\"", points, "\"/>", dots,
               svg_line(plot_right + 16, y, plot_right + 40, y, colour), "</g>\n",
               svg_text(plot_right + 48, y + 4, "start", row.variant));
  }

  const TuningTable& table_;
  std::vector<const TuningRow*> leaders_;
  std::multimap<double, std::size_t> shapes_;  // by size
  std::string size_name_;
  LogarithmicAxis across_{plot_left, plot_right};
  LogarithmicAxis up_{plot_bottom, plot_top};
};

}  // namespace

std::string chart_of(const Tuning& tuning) {
  std::string text = cat(chart_start, " xmlns=\"http://www.w3.org/2000/svg\" width=\"", panel_width,
                         "\" height=\"", panel_height * tuning.tables.size(),
                         "\" font-family=\"sans-serif\" font-size=\"13\">\n"
                         "<rect width=\"100%\" height=\"100%\" fill=\"white\"/>\n");
  for (std::size_t i = 0; i < tuning.tables.size(); ++i) {
    text += cat("<g transform=\"translate(0 ", panel_height * i, ")\">\n",
                Panel(tuning.tables[i]).svg(), "</g>\n");
  }
  return text + "</svg>\n";
}

}  // namespace kbuild::tool
