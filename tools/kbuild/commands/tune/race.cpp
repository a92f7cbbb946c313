#include "commands/tune/race.hpp"

#include <cmath>

#include "call/guarded_run.hpp"
#include "call/streams.hpp"

namespace kbuild::tool {
namespace {

constexpr int rounds = 15;
// After these first rounds, a racer that is this far behind the leader stops.
constexpr int first_rounds = 3;
constexpr double hopeless_ratio = 1.3;
// A sample is a graph of launches that takes about this long, so that neither the host's time nor
// the events' shows.
constexpr double sample_microseconds = 400;
constexpr int cold_launches = 8;

class Race {
 public:
  Race(StreamView stream, bool is_cold)
      : stream_(stream), start_(stream.device()), end_(stream.device()) {
    if (!is_cold) return;
    const int cache_bytes = detail::l2_bytes(stream.device());
    evictor_.emplace(2 * static_cast<std::size_t>(cache_bytes), stream);
  }

  std::vector<TuningCell> run(const std::vector<Racer>& racers) {
    std::vector<Lane> lanes;
    lanes.reserve(racers.size());
    for (const Racer& racer : racers) lanes.push_back(lane_of(racer));
    double limit = HUGE_VAL;
    for (int round = 0; round < rounds; ++round) {
      if (round == first_rounds) {
        for (const Lane& lane : lanes) limit = std::min(limit, hopeless_ratio * lane.at(0.5));
      }
      for (Lane& lane : lanes) {
        if (round < first_rounds || lane.at(0) <= limit) take_sample(lane);
      }
    }
    std::vector<TuningCell> times;
    times.reserve(lanes.size());
    for (const Lane& lane : lanes) {
      times.push_back({TuningCell::State::timed,
                       static_cast<std::uint64_t>(std::llround(1000 * lane.at(0.5))),
                       static_cast<std::uint32_t>(
                           std::lround(100 * (lane.at(0.9) - lane.at(0.1)) / lane.at(0.5)))});
    }
    return times;
  }

 private:
  struct Lane {
    double at(double quantile) const {
      return samples[static_cast<std::size_t>(
          std::lround(quantile * static_cast<double>(samples.size() - 1)))];
    }

    const Racer& racer;
    int launches;
    Graph graph;
    std::optional<Graph> preparations;  // all that the graph holds besides the launches
    std::vector<double> samples;        // sorted, in microseconds a launch
  };

  void prepare(const Racer& racer) {
    if (racer.restore) racer.restore();
    if (evictor_) detail::fill_bytes(*evictor_, std::byte{});
  }

  Graph graph_of(const Racer& racer, int launches) {
    return Graph::capture(stream_, [&] {
      for (int i = 0; i < launches; ++i) {
        prepare(racer);
        racer.launch();
      }
    });
  }

  double microseconds(const Graph& graph) const {
    start_.record(stream_);
    graph.launch(stream_);
    end_.record(stream_);
    return 1000.0 * end_.milliseconds_since(start_);
  }

  Lane lane_of(const Racer& racer) {
    racer.announce();
    const Graph single = graph_of(racer, 1);
    microseconds(single);
    const double fitting = sample_microseconds / std::max(microseconds(single), 1.0);
    const int launches =
        evictor_ ? cold_launches : static_cast<int>(std::clamp(fitting, 1.0, 100.0));
    Lane lane{racer, launches, graph_of(racer, launches)};
    if (racer.restore || evictor_) {
      lane.preparations = Graph::capture(stream_, [&] {
        for (int i = 0; i < launches; ++i) prepare(racer);
      });
      microseconds(*lane.preparations);
    }
    microseconds(lane.graph);
    return lane;
  }

  void take_sample(Lane& lane) const {
    lane.racer.announce();
    const double preparing = lane.preparations ? microseconds(*lane.preparations) : 0;
    const double time = std::max((microseconds(lane.graph) - preparing) / lane.launches, 0.001);
    lane.samples.insert(std::ranges::upper_bound(lane.samples, time), time);
  }

  StreamView stream_;
  Event start_, end_;
  std::optional<Buffer<std::byte>> evictor_;
};

}  // namespace

std::vector<TuningCell> race(StreamView stream, const std::vector<Racer>& racers, bool is_cold) {
  return Race(stream, is_cold).run(racers);
}

}  // namespace kbuild::tool
