#include "engine/kernel/fs/paths.h"

#include <fcntl.h>

#include <cerrno>
#include <functional>
#include <string_view>

#include "engine/core/log.h"
#include "engine/core/objects.h"
#include "engine/core/scheduler.h"
#include "engine/core/spin.h"
#include "engine/core/state.h"
#include "engine/kernel/fs/file_times.h"
#include "engine/kernel/host/scratch.h"
#include "engine/kernel/host/shared_names.h"

namespace reweave::engine {
namespace {

/// Far more often than a program looks at one file for any reason but to wait.
constexpr std::uint32_t kLooksBeforeSpinning = 64;

struct Paths : Object {
  static constexpr ObjectKind kKind = ObjectKind::other;
  bool is_named = false;
};

/// A task's latest looks, all at one target, with no step of another kind between them.
struct Looks {
  std::uint64_t target;
  std::uint64_t step;
  std::uint32_t count;
};
}  // namespace

struct PathPolls {
  Map<Looks> looks_by_task;
};

namespace {

PathPolls& path_polls() { return *this_run().path_polls; }

void look(const Call& call, std::uint64_t target) {
  const std::uint64_t key = raw(call.task.id);
  Looks& looks = path_polls().looks_by_task[key];
  if (looks.target != target || looks.step != lane().outcome.steps) looks = {target, lane().outcome.steps, 0};
  if (++looks.count < kLooksBeforeSpinning) return;
  add_trait(trait::kUnmodelledOrder);
  spin(call.task, Op::yield, call.code);
  path_polls().looks_by_task[key].step = lane().outcome.steps;
}

}  // namespace

void step_on_paths(const Call& call) {
  if (bubble().unfinished < 2) return;
  add_trait(trait::kUnmodelledOrder);  // What other tasks see of the change, they see without a step.
  auto& paths = object_at<Paths>(nullptr);
  if (!std::exchange(paths.is_named, true))
    add_note(NoteKind::object_name, Topic::file_system, {.object = paths.id});
  perform(call.task, {Op::write, &paths, call.code});
}

long change_path(const Call& call, std::size_t path, bool has_folder) {
  step_on_paths(call);
  note_files_touched();
  const long result = call.pass_on();
  const auto note = [&](std::size_t which, bool is_relative) {
    note_change(call, which, is_relative, result);
    if (result == 0) note_entry_changed(call, which, is_relative);
  };
  note(path, has_folder);
  // What is renamed is gone from where it was.
  if (call.number == SYS_rename) note(0, false);
  if (call.number == SYS_renameat || call.number == SYS_renameat2) note(1, true);
  return result;
}

long note_change(const Call& call, std::size_t path, bool has_folder, long result) {
  const char* name = call.get<const char*>(path);
  if (result != -EFAULT)
    note_path_changed(has_folder ? call.get<int>(path - 1) : AT_FDCWD, name != nullptr ? name : "",
                      result >= 0);
  return result;
}

long look_at_path(const Call& call, std::size_t path, long result) {
  // After any other error, the path may not be readable. It is empty in glibc's fstat.
  const char* name = result >= 0 || result == -ENOENT ? call.get<const char*>(path) : nullptr;
  if (name != nullptr && *name != '\0') look(call, std::hash<std::string_view>()(name));
  return result;
}

void look_at_end_of_file(const Call& call) { look(call, static_cast<std::uint64_t>(call.fd())); }

}  // namespace reweave::engine
