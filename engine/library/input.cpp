// Chooses a property's input: a new one from the run's seed, or the one that the supervisor names.
#include "engine/base/random_source.h"
#include "engine/core/ending.h"
#include "engine/core/log.h"
#include "engine/protocol/input_path.h"
#include "reweave/detail/base.h"

namespace reweave::engine {
namespace {

/// RapidCheck's nominal size.
constexpr std::uint64_t kLargestSize = 100;
constexpr int kMostAttempts = 100;
/// A property that discards this many new inputs before it takes one is testing next to nothing.
constexpr int kMostDiscards = 500;

}  // namespace

/// What a worker remembers of its generator from one run to the next.
struct GeneratorState {
  bool has_walked = false;  ///< The generator stands at `reached`, where `asked` led.
  InputPath asked;
  InputPath reached;
};

namespace {

GeneratorState& inputs() { return *worker.generator; }

/// RapidCheck shows a pointer's address, which differs from process to process.
std::uint64_t hash_without_addresses(std::string_view text) {
  constexpr std::size_t kShortestAddress = 8;
  std::uint64_t hash = 1;
  while (!text.empty()) {
    const std::size_t number = text.starts_with("0x") ? text.find_first_not_of("0123456789abcdef", 2) : 0;
    const std::size_t length = number >= kShortestAddress ? std::min(number, text.size()) : 1;
    hash = fold(hash, static_cast<unsigned char>(text.front()));
    text.remove_prefix(length);
  }
  return hash | 1;
}

/// Empty if it made a value, and otherwise why not.
std::string_view try_to_make(const reweave_generator& source) {
  return detail::from_c(source.make(source.self));
}

InputPath make_new(const reweave_generator& source) {
  RandomSource random(fold(fold(lane().plan.seed, lane().run_in_plan), kLargestSize));
  std::string problem;
  for (int attempt = 0; attempt < kMostAttempts; ++attempt) {
    // Small inputs are quicker, and leave the search fewer schedules to miss the bug in.
    const std::uint64_t size = random.below(kLargestSize + 1) >> random.below(3);
    InputPath input_path{random.next(), static_cast<std::uint32_t>(size)};
    source.start(source.self, input_path.seed, static_cast<int>(input_path.size));
    problem = try_to_make(source);
    if (problem.empty()) return input_path;
  }
  refuse({Topic::no_input, kMostAttempts, problem});
}

/// Follows as much of `wanted`'s path of shrinks as exists. All runs of a batch have the same input, so the
/// walk is skipped if the generator is still there from the last one.
InputPath walk(const reweave_generator& source, const InputPath& wanted) {
  InputPath& reached = inputs().reached;
  if (inputs().has_walked && wanted == inputs().asked) return reached;
  inputs().asked = wanted;
  reached = {wanted.seed, wanted.size};
  source.start(source.self, wanted.seed, static_cast<int>(wanted.size));
  for (const std::uint32_t index : wanted.path) {
    if (!source.descend(source.self, index)) break;
    reached.path.push_back(index);
  }
  return reached;
}

void report_change() {
  if (lane().plan.method == Method::replay) {
    add_note(NoteKind::cause, Topic::input_changed);
    end_run(Ending::diverged);
  }
  add_note(NoteKind::remark, Topic::other_input);
}

}  // namespace
}  // namespace reweave::engine

using namespace reweave;
using namespace reweave::engine;

bool reweave_input_draw(const reweave_generator* generator) {
  const reweave_generator& source = *generator;
  const Uncontrolled uncontrolled;
  const std::span<const char> named = lane().test_input.view();
  const std::optional<InputPath> parsed = parse_input_path({named.data(), named.size()});
  if (!named.empty() && (!parsed || parsed->size > kLargestSize)) refuse(Topic::foreign_input);
  const InputPath wanted = parsed.value_or(InputPath{});

  InputPath input_path = named.empty() ? make_new(source) : walk(source, wanted);
  inputs().has_walked = !named.empty();
  const bool made = named.empty() || try_to_make(source).empty();
  const bool must_match = wanted.shown_hash != 0;
  if (made && (lane().order.detailed || must_match)) {
    const std::string_view shown = detail::from_c(source.show(source.self));
    add_note(NoteKind::shown_input, shown);
    input_path.shown_hash = hash_without_addresses(shown);
  }
  add_note(NoteKind::test_input, to_text(input_path));
  if (must_match && input_path != wanted) report_change();
  return made;
}

void reweave_input_report(bool accepted) {
  if (lane().test_input.size != 0) return;
  std::int32_t& discards = lane().discarded_inputs;
  if (accepted) discards = -1;
  if (discards < 0) return;
  if (++discards >= kMostDiscards) refuse({Topic::inputs_discarded, kMostDiscards});
}
