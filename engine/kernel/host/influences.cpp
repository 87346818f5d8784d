#include "engine/kernel/host/influences.h"

#include <algorithm>
#include <array>

#include "engine/base/text.h"
#include "engine/core/log.h"
#include "engine/core/state.h"
#include "engine/kernel/host/machine.h"

namespace reweave::engine {

struct Influences {
  /// The latest first, since a run parts from its recording soon after the cause as a rule.
  std::array<Message, 3> latest{Topic::none, Topic::none, Topic::none};
};

namespace {

Influences& influences() { return *this_run().influences; }

}  // namespace

void note_influence(const Message& what) {
  if (lane().plan.method != Method::replay) return;
  auto* const place = std::find(influences().latest.begin(), influences().latest.end() - 1, what);
  std::shift_right(influences().latest.begin(), place + 1, 1);
  influences().latest[0] = what;
}

void note_file_opened(const char* path) {
  const std::string_view name = path;
  if (!name.starts_with("/proc/") && !name.starts_with("/sys/")) return;
  note_system_file(name);
  note_influence(Message(Topic::system_file, name));
}

void name_influences() {
  if (lane().outcome.ending != Ending::diverged) return;
  for (const Message& influence : influences().latest) {
    if (influence.topic() != Topic::none) add_note(NoteKind::influence, influence);
  }
}

}  // namespace reweave::engine
