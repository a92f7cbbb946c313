#include "commands/run/duel.hpp"

#include <numeric>

namespace kbuild::tool {
namespace {

constexpr int bouts = 10;
constexpr double students_t = 4.78;  // for 99.9%, with one degree of freedom less than bouts
// A sample is a graph of launches that takes about this long, so that the events' time hardly
// shows.
constexpr double sample_microseconds = 400;
constexpr double bout_microseconds = 30'000;
constexpr double shortest_microseconds = 0.001;

double median_of(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[values.size() / 2] + values[(values.size() - 1) / 2]) / 2;
}

class Stopwatch {
 public:
  explicit Stopwatch(StreamView stream)
      : stream_(stream), start_(stream.device()), end_(stream.device()) {}

  Graph graph_of(const Contender& contender, int count, bool launches) const {
    return Graph::capture(stream_, [&] {
      for (int i = 0; i < count; ++i) {
        contender.restore();
        if (launches) contender.launch();
      }
    });
  }

  double microseconds(const Graph& graph) const {
    start_.record(stream_);
    graph.launch(stream_);
    end_.record(stream_);
    return 1000.0 * end_.milliseconds_since(start_);
  }

 private:
  StreamView stream_;
  Event start_, end_;
};

/// One contender in one bout.
struct Side {
  Side(const Stopwatch& watch, const Contender& contender, int launches)
      : whole(watch.graph_of(contender, launches, true)),
        restoring(watch.graph_of(contender, launches, false)) {
    watch.microseconds(whole);
    watch.microseconds(restoring);
  }

  Graph whole, restoring;
  std::vector<double> samples;
};

/// The microseconds of one launch of each.
std::array<double, 2> bout(const Stopwatch& watch, const Contender& first, const Contender& second,
                           int launches, int rounds) {
  std::array sides{Side(watch, first, launches), Side(watch, second, launches)};
  std::vector<double> restoring;
  for (int round = 0; round < rounds; ++round) {
    // In this order, a drifting clock favours neither.
    for (const int turn : {0, 1, 1, 0})
      sides.at(turn).samples.push_back(watch.microseconds(sides.at(turn).whole));
    restoring.push_back(watch.microseconds(sides.at(round % 2).restoring));
  }
  const auto time_of = [&](const Side& side) {
    return std::max((median_of(side.samples) - median_of(restoring)) / launches,
                    shortest_microseconds);
  };
  return {time_of(sides[0]), time_of(sides[1])};
}

}  // namespace

Duel duel(StreamView stream, const std::function<Contender()>& own,
          const std::function<Contender()>& other) {
  const Stopwatch watch(stream);
  double slower = 1;
  for (const Contender& contender : {own(), other()})
    slower = std::max(slower, watch.microseconds(Side(watch, contender, 1).whole));
  const int launches = static_cast<int>(std::clamp(sample_microseconds / slower, 1.0, 100.0));
  const int rounds =
      static_cast<int>(std::clamp(bout_microseconds / (5 * slower * launches), 1.0, 15.0));
  std::vector<double> own_times, other_times, logarithms;
  for (int number = 0; number < bouts; ++number) {
    const bool is_first = number % 2 == 0;
    const Contender first = is_first ? own() : other();
    const std::array times = bout(watch, first, is_first ? other() : own(), launches, rounds);
    own_times.push_back(times.at(is_first ? 0 : 1));
    other_times.push_back(times.at(is_first ? 1 : 0));
    logarithms.push_back(std::log(own_times.back() / other_times.back()));
  }
  const double mean = std::accumulate(logarithms.begin(), logarithms.end(), 0.0) / bouts;
  double squares = 0;
  for (const double logarithm : logarithms) squares += (logarithm - mean) * (logarithm - mean);
  const double ratio = std::exp(mean);
  return {ratio, ratio * students_t * std::sqrt(squares / (bouts - 1) / bouts),
          median_of(own_times), median_of(other_times)};
}

}  // namespace kbuild::tool
