#include "engine/kernel/fs/paths.h"

#include <fcntl.h>

#include <cerrno>
#include <functional>
#include <string_view>

#include "engine/core/log.h"
#include "engine/core/scheduler.h"
#include "engine/core/state.h"
#include "engine/kernel/fs/file_steps.h"
#include "engine/kernel/fs/file_times.h"
#include "engine/kernel/host/scratch.h"
#include "engine/kernel/host/shared_names.h"
#include "engine/spin/repeats.h"

namespace reweave::engine {

void step_on_paths(const Call& call) {
  if (bubble().unfinished < 2) return;
  // Other tasks would then see the change without a step.
  if (!varies(Variation::files)) add_trait(trait::kUnmodelledOrder);
  perform(call.task, {Op::write, &file_names(), call.code});
}

long change_path(const Call& call, std::size_t path, bool has_folder) {
  step_on_paths(call);
  note_files_touched();
  const long result = call.pass_on();
  const auto note = [&](std::size_t which, bool is_relative) {
    note_change(call, which, is_relative, result);
    if (result != 0) return;
    note_entry_changed(call, which, is_relative);
    note_name_changed(call.task, call.get<const char*>(which));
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
  if (name != nullptr && *name != '\0') note_look(call.task, std::hash<std::string_view>()(name), call.code);
  return result;
}

void look_at_end_of_file(const Call& call) {
  note_look(call.task, static_cast<std::uint64_t>(call.fd()), call.code);
}

}  // namespace reweave::engine
