#include "engine/system/shared_names.h"

#include <fcntl.h>

#include "engine/core/hooks.h"
#include "engine/core/log.h"
#include "engine/core/raw_syscall.h"
#include "engine/core/short_path.h"
#include "engine/core/text.h"
#include "engine/protocol/remarks.h"
#include "engine/system/scratch.h"

namespace reweave::engine {
namespace {

constinit const Text* first_name = nullptr;

void forget_shared_name() { first_name = nullptr; }
REWEAVE_HOOK(run_start, forget_shared_name);

/// A detailed run is the one that confirms another, and is made alone.
void report_shared_name() {
  if (first_name == nullptr || lane().order.detailed) return;
  add_note(NoteKind::remark, Text(kSharedName, *first_name, "."));
}
REWEAVE_HOOK(run_end, report_shared_name);

bool is_scratch_folder(int folder) {
  const Text link = folder == AT_FDCWD ? Text("/proc/self/cwd") : Text("/proc/self/fd/", folder);
  std::array<char, 512> path{};
  raw_syscall(SYS_readlink, short_path(link), path.data(), path.size() - 1);
  return is_in_scratch_folder(path.data());
}

}  // namespace

void note_shared_name(std::string_view what) {
  if (first_name == nullptr) first_name = &make_for_run<Text>(what);
}

void note_path_changed(int folder, const char* path) {
  if (first_name != nullptr) return;
  const std::string_view name = path;
  const bool is_device = name.starts_with("/dev/") && !name.starts_with("/dev/shm/");
  if (is_device || name.starts_with("/proc/")) return;
  if (name.starts_with('/') ? is_in_scratch_folder(name) : is_scratch_folder(folder)) return;
  note_shared_name(Text("the file ", name));
}

}  // namespace reweave::engine
