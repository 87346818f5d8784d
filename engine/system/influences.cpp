#include "engine/system/influences.h"

#include <fcntl.h>

#include <algorithm>
#include <array>

#include "engine/core/hooks.h"
#include "engine/core/log.h"
#include "engine/core/text.h"
#include "engine/protocol/remarks.h"
#include "engine/system/scratch.h"

namespace reweave::engine {
namespace {

/// The latest first, since a run parts from its recording soon after the cause as a rule.
constinit std::array<std::string_view, 3> influences{};

void forget_influences() { influences = {}; }
REWEAVE_HOOK(run_start, forget_influences);

void name_influences() {
  if (influences[0].empty() || lane().outcome.ending != Ending::diverged) return;
  Text text(influences[0]);
  for (const std::string_view other : std::span(influences).subspan(1)) {
    if (!other.empty()) text.add(Text(", or ", other));
  }
  add_note(NoteKind::remark, Text(kLikelySource, text, "."));
}
REWEAVE_HOOK(run_end, name_influences);

}  // namespace

void note_influence(std::string_view what) {
  auto* const place = std::find(influences.begin(), influences.end() - 1, what);
  std::shift_right(influences.begin(), place + 1, 1);
  influences[0] = what;
}

void note_file_opened(const char* path, int flags) {
  if (lane().plan.method != Method::replay) return;
  const std::string_view name = path;
  const bool is_state = name.starts_with("/proc/") || name.starts_with("/sys/");
  const bool is_written =
      (flags & O_ACCMODE) != O_RDONLY && !name.starts_with("/dev/") && !is_in_scratch_folder(name);
  if (!is_state && !is_written) return;
  const Text text = is_state ? Text("what the program read from ", name)
                             : Text("the file ", name, kSharedByRuns, " (put it in $TMPDIR)");
  if (std::ranges::find(influences, std::string_view(text)) == influences.end())
    note_influence(make_for_run<Text>(text));
}

}  // namespace reweave::engine
