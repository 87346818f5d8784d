// Chooses a property's input: a new one from the run's seed, or the one that the supervisor names.
#include "engine/core/ending.h"
#include "engine/core/log.h"
#include "engine/protocol/recipe.h"
#include "engine/strategy/random_source.h"
#include "reweave/detail/base.h"

namespace reweave::engine {
namespace {

/// RapidCheck's nominal size.
constexpr std::uint64_t kLargestSize = 100;
constexpr int kMostAttempts = 100;
/// A property that discards this many new inputs before it takes one is testing next to nothing.
constexpr int kMostDiscards = 500;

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

Recipe make_new(const reweave_generator& source) {
  RandomSource random(fold(fold(lane().plan.seed, lane().run_in_plan), kLargestSize));
  std::string problem;
  for (int attempt = 0; attempt < kMostAttempts; ++attempt) {
    // Small inputs are quicker, and leave the search fewer schedules to miss the bug in.
    const std::uint64_t size = random.below(kLargestSize + 1) >> random.below(3);
    Recipe recipe{random.next(), static_cast<std::uint32_t>(size)};
    source.start(source.self, recipe.seed, static_cast<int>(recipe.size));
    problem = try_to_make(source);
    if (problem.empty()) return recipe;
  }
  refuse("the generator gave no input in " + std::to_string(kMostAttempts) + " attempts; " + problem);
}

/// Follows as much of `wanted`'s path of shrinks as exists. All runs of a batch have the same input, so the
/// walk is skipped if the generator is `still_there` from the last one.
Recipe walk(const reweave_generator& source, const Recipe& wanted, bool still_there) {
  static Recipe asked;
  static Recipe reached;
  if (still_there && wanted == asked) return reached;
  asked = wanted;
  reached = {wanted.seed, wanted.size};
  source.start(source.self, wanted.seed, static_cast<int>(wanted.size));
  for (const std::uint32_t index : wanted.path) {
    if (!source.descend(source.self, index)) break;
    reached.path.push_back(index);
  }
  return reached;
}

void report_change() {
  constexpr std::string_view kChange = "the property's generator no longer gives the recorded input";
  if (lane().plan.method == Method::replay) {
    add_note(NoteKind::cause, kChange);
    end_run(Ending::diverged);
  }
  add_note(NoteKind::remark, "Another input was used: " + std::string(kChange) + ".");
}

}  // namespace
}  // namespace reweave::engine

using namespace reweave;
using namespace reweave::engine;

bool reweave_input_draw(const reweave_generator* generator) {
  const reweave_generator& source = *generator;
  static constinit bool has_walked = false;
  const Uncontrolled uncontrolled;
  const std::span<const char> named = lane().test_input.view();
  const std::optional<Recipe> wanted =
      named.empty() ? std::nullopt : parse_recipe({named.data(), named.size()});
  if (!named.empty() && (!wanted || wanted->size > kLargestSize))
    refuse("the schedule's input is not a property's");

  Recipe recipe = wanted ? walk(source, *wanted, has_walked) : make_new(source);
  has_walked = wanted.has_value();
  const bool made = !wanted || try_to_make(source).empty();
  const bool must_match = wanted && wanted->shown_hash != 0;
  if (made && (lane().order.detailed || must_match)) {
    const std::string_view shown = detail::from_c(source.show(source.self));
    add_note(NoteKind::shown_input, shown);
    recipe.shown_hash = hash_without_addresses(shown);
  }
  add_note(NoteKind::test_input, to_text(recipe));
  if (must_match && recipe != *wanted) report_change();
  return made;
}

void reweave_input_report(bool accepted) {
  static constinit bool has_accepted_one = false;
  static constinit int discards = 0;
  if (lane().test_input.size != 0) return;
  has_accepted_one |= accepted;
  if (has_accepted_one || ++discards < kMostDiscards) return;
  refuse("the property discarded each of its first " + std::to_string(kMostDiscards) +
         " inputs; use a generator that makes what RC_PRE asks for");
}
