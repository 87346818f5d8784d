#include "replay/triage/setup.h"

#include <chrono>
#include <functional>

#include "engine/base/random_source.h"
#include "replay/search/setups.h"
#include "replay/triage/shrink.h"
#include "replay/triage/time_boundary.h"
#include "report/wording/dates.h"

namespace reweave::replay {
namespace {

/// How many other values of a kind are tried.
constexpr int kOtherDraws = 16;
/// For programs whose runs are slow: the time to look for a kind that matters, and then to test each.
constexpr std::chrono::seconds kScreeningTime{1};
constexpr std::chrono::seconds kSamplingTime{2};

constexpr VariationSet kDrawnKinds =
    VariationSet::of({Variation::time_of_day, Variation::randomness, Variation::addresses});

struct Sample {
  int passes = 0;
  int runs = 0;
};

/// Runs the schedule with other draws of these kinds.
Sample sample(Retrials& retrials, const Variant& original, VariationSet kinds, Nanoseconds time) {
  const auto deadline = std::chrono::steady_clock::now() + time;
  const bool may_start_later = retrials.session().factory().position() < Position::script;
  const Nanoseconds day = may_start_later ? Nanoseconds(std::chrono::hours(24)) : std::chrono::seconds(1);
  engine::RandomSource random(original.settings.data_seed);
  Sample result;
  for (; result.runs < kOtherDraws && std::chrono::steady_clock::now() < deadline; ++result.runs) {
    Variant other = original;
    Setup& setup = other.settings.setup;
    if (kinds.has(Variation::time_of_day))
      setup.clock_offset = Nanoseconds(random.below(static_cast<std::uint64_t>(day.count())));
    if (kinds.has(Variation::addresses)) setup.layout_seed = random.next();
    if (kinds.has(Variation::randomness)) {
      setup.seed = random.next();
      other.settings.run_seed = random.next();
    }
    result.passes += retrials.passes(other) ? 1 : 0;
  }
  return result;
}

std::optional<recorder::Message> explain_draw(Retrials& retrials, const Variant& original, Variation kind) {
  if (kind == Variation::time_of_day) {
    if (std::optional<recorder::Message> boundary = explain_time_boundary(retrials)) return boundary;
  }
  const auto [passes, runs] = sample(retrials, original, VariationSet::of({kind}), kSamplingTime);
  if (passes == 0) return std::nullopt;
  if (kind != Variation::time_of_day)
    return message(kind == Variation::randomness ? Topic::fails_with_draw : Topic::fails_with_layout, passes,
                   runs);
  const auto date = std::chrono::floor<std::chrono::seconds>(original.settings.first_reading());
  return message(Topic::fails_at_some_times, report::date_text(date), passes, runs);
}

/// The kinds with a value that shrinking could not make ordinary.
VariationSet unusual_kinds(const Settings& settings) {
  VariationSet kinds;
  if (settings.setup.clock_offset != Nanoseconds{}) kinds.add(Variation::time_of_day);
  if (settings.setup.seed != 0 || settings.run_seed != 0) kinds.add(Variation::randomness);
  if (settings.setup.layout_seed != 0) kinds.add(Variation::addresses);
  return kinds;
}

}  // namespace

std::optional<recorder::Run> shrink_setup(Retrials& retrials, Variant& variant) {
  using namespace std::chrono_literals;
  std::optional<recorder::Run> best;
  const auto attempt = [&](const std::function<void(Settings&)>& change) {
    Variant plainer = variant;
    change(plainer.settings);
    if (plainer.settings == variant.settings) return true;
    recorder::Run run = retrials.run(plainer);
    if (departures(run.outcome) > departures(retrials.failure().outcome) || !retrials.is_alike(run))
      return false;
    variant = std::move(plainer);
    best = std::move(run);
    return true;
  };
  const auto make_ordinary = [](Settings& settings) {
    settings.setup = {};
    settings.run_seed = 0;
  };
  if (attempt(make_ordinary)) return best;
  attempt([](Settings& settings) { settings.setup.layout_seed = 0; });
  attempt([](Settings& settings) { settings.run_seed = 0; });
  attempt([](Settings& settings) { settings.setup.seed = 0; });
  // What is left of the offset tells whether a second, a minute, an hour or a day has to end.
  for (const Nanoseconds unit : std::to_array<Nanoseconds>({1ns, 1s, 1min, 1h})) {
    if (attempt([unit](Settings& settings) { settings.setup.clock_offset %= unit; })) break;
  }
  if (attempt([](Settings& settings) { settings.setup.cpus = 0; })) return best;
  for (const std::uint32_t cpus : kCpuCounts) {
    if (cpus != variant.settings.cpus &&
        attempt([cpus](Settings& settings) { settings.setup.cpus = std::min(settings.setup.cpus, cpus); }))
      break;
  }
  return best;
}

std::vector<recorder::Message> explain_variations(Retrials& retrials) {
  const Variant original = retrials.original();
  const Settings& settings = original.settings;
  VariationSet kinds = retrials.failure().outcome.met;
  if (retrials.session().factory().launch().test.empty()) kinds.add(Variation::addresses);
  kinds = kinds - settings.without - VariationSet::of({Variation::lateness, Variation::custom});
  // Even the ordinary draw may be an unlucky one.
  const VariationSet ordinary = (kinds & kDrawnKinds) - unusual_kinds(settings);
  if (!ordinary.empty() && sample(retrials, original, ordinary, kScreeningTime).passes == 0)
    kinds = kinds - ordinary;

  std::vector<recorder::Message> said;
  for (const VariationTraits& row : kVariationTraits) {
    if (!kinds.has(row.variation)) continue;
    Variant without = original;
    without.settings.without.add(row.variation);
    if (kDrawnKinds.has(row.variation)) {
      std::optional<recorder::Message> sentence = explain_draw(retrials, original, row.variation);
      if (!sentence) continue;
      said.push_back(std::move(*sentence));
      said.push_back(message(Topic::turned_off_by, std::string(row.name), std::string(row.words)));
    } else if (row.variation == Variation::cpus) {
      if (settings.setup.cpus != 0 && retrials.passes(without))
        said.push_back(message(Topic::fails_with_cpus, settings.setup.cpus, settings.cpus));
    } else if (retrials.passes(without)) {
      said.push_back(message(Topic::passes_without_kind, std::string(row.name), std::string(row.words)));
    }
  }
  // Those passes show nothing unless the unchanged schedule fails.
  if (!said.empty() && !retrials.fails(original)) said.clear();
  return said;
}

}  // namespace reweave::replay
