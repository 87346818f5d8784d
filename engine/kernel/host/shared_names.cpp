#include "engine/kernel/host/shared_names.h"

#include <fcntl.h>
#include <sys/syscall.h>

#include <array>
#include <climits>
#include <functional>

#include "engine/base/text.h"
#include "engine/core/log.h"
#include "engine/core/state.h"
#include "engine/kernel/host/scratch.h"
#include "engine/platform/raw_syscall.h"
#include "engine/protocol/hash.h"

namespace reweave::engine {
namespace {

/// Of each kind. Reports name only a few.
constexpr std::uint32_t kMostNames = 16;

}  // namespace

struct SharedNames {
  /// By the hash of a kind and a name, 1 if it has been listed. By a kind alone, how many have.
  Map<std::uint32_t> names_listed;
};

namespace {

SharedNames& shared_names() { return *this_run().shared_names; }

void list_name(NoteKind kind, const Message& name) {
  const std::uint64_t key = hash_words(kind, name.topic(), std::hash<std::string_view>()(name.arguments()));
  if (shared_names().names_listed.find(key) != nullptr ||
      shared_names().names_listed[raw(kind)] == kMostNames)
    return;
  ++shared_names().names_listed[raw(kind)];
  shared_names().names_listed[key] = 1;
  add_note(kind, name);
}

Text absolute_path(int folder, std::string_view path) {
  if (path.starts_with('/')) return Text(path);
  const Text link = folder == AT_FDCWD ? Text("/proc/self/cwd") : Text("/proc/self/fd/", folder);
  std::array<char, 512> start{};
  raw_syscall(SYS_readlink, short_path(link), start.data(), start.size() - 1);
  return Text(start.data(), path.empty() ? "" : "/", path.substr(path.starts_with("./") ? 2 : 0));
}

}  // namespace

void note_shared_name(const Message& what) { list_name(NoteKind::shared_name, what); }

void note_path_changed(int folder, const char* path, bool succeeded) {
  const Text text = absolute_path(folder, path);
  const std::string_view name = text;
  const bool is_device = name.starts_with("/dev/") && !name.starts_with("/dev/shm/");
  const bool has_no_path = !name.starts_with('/') || name.starts_with("/memfd:");
  if (is_device || has_no_path || name.starts_with("/proc/") || is_in_scratch_folder(name)) return;
  note_shared_name(Message(Topic::file, name));
  if (!succeeded) return;
  add_trait(trait::kChangedFiles);
  list_name(NoteKind::changed_file, Message(Topic::file, name));
}

}  // namespace reweave::engine
