#include "engine/system/influences.h"


#include <algorithm>
#include <array>

#include "engine/core/hooks.h"
#include "engine/core/log.h"
#include "engine/core/text.h"

namespace reweave::engine {
namespace {

/// The latest first, since a run parts from its recording soon after the cause as a rule.
constinit std::array<std::string_view, 3> influences{};

void forget_influences() { influences = {}; }
REWEAVE_HOOK(run_start, forget_influences);

void name_influences() {
  if (lane().outcome.ending != Ending::diverged) return;
  for (const std::string_view influence : influences) {
    if (!influence.empty()) add_note(NoteKind::influence, influence);
  }
}
REWEAVE_HOOK(run_end, name_influences);

}  // namespace

void note_influence(std::string_view what) {
  auto* const place = std::find(influences.begin(), influences.end() - 1, what);
  std::shift_right(influences.begin(), place + 1, 1);
  influences[0] = what;
}

void note_file_opened(const char* path) {
  if (lane().plan.method != Method::replay) return;
  const std::string_view name = path;
  if (!name.starts_with("/proc/") && !name.starts_with("/sys/")) return;
  const Text text("what the program read from ", name);
  if (std::ranges::find(influences, std::string_view(text)) == influences.end())
    note_influence(make_for_run<Text>(text));
}

}  // namespace reweave::engine
