#include "engine/core/descendants.h"

#include <fcntl.h>

#include <span>
#include <utility>

#include "engine/base/text.h"
#include "engine/core/process_table.h"
#include "engine/platform/raw_syscall.h"

namespace reweave::engine {
namespace {

constexpr int kDeepest = 8;

// The places of utime, stime, cutime and cstime in /proc/PID/stat, counted from the state.
constexpr int kFirstTimeField = 11;
constexpr int kLastTimeField = 14;

struct Usage {
  bool running = false;
  bool sleeping = false;
  long ticks = 0;
};

std::string_view read_small_file(const Text& path, std::span<char> buffer) {
  const long file = raw_syscall(SYS_open, short_path(path), O_RDONLY | O_CLOEXEC);
  if (file < 0) return {};
  const long size = raw_syscall(SYS_read, file, buffer.data(), buffer.size());
  raw_syscall(SYS_close, file);
  return {buffer.data(), static_cast<std::size_t>(std::max(size, 0L))};
}

/// Takes the first word off `words`. Returns 0 unless it is a number.
long take_number(std::string_view& words) {
  long number = 0;
  std::from_chars(words.begin(), words.end(), number);
  words.remove_prefix(std::min(words.find(' '), words.size() - 1) + 1);
  return number;
}

void add_own_usage(long process, Usage& usage) {
  std::array<char, 256> buffer{};
  std::string_view fields = read_small_file(Text("/proc/", process, "/stat"), buffer);
  const std::size_t name_end = fields.rfind(") ");
  if (name_end == std::string_view::npos) return;
  fields.remove_prefix(name_end + 2);
  usage.running |= fields.starts_with('R') || fields.starts_with('D');
  for (int field = 0; field <= kLastTimeField && !fields.empty(); ++field) {
    const long value = take_number(fields);
    if (field >= kFirstTimeField) usage.ticks += value;
  }
  std::string_view call = read_small_file(Text("/proc/", process, "/syscall"), buffer);
  const long number = call.empty() ? -1 : take_number(call);
  usage.sleeping |= number == SYS_nanosleep || number == SYS_clock_nanosleep;
}

long real_parent_of_children() {
  return has_process_table() ? first_process().real_id : raw_syscall(SYS_getpid);
}

void add_usage_below(long process, int depth, Usage& usage) {
  std::array<char, 4096> buffer{};
  std::string_view children =
      read_small_file(Text("/proc/", process, "/task/", process, "/children"), buffer);
  while (!children.empty()) {
    const long child = take_number(children);
    const ProcessEntry* entry = find_real_process(static_cast<pid_t>(child));
    if (entry != nullptr && entry->state != ProcessState::external) continue;
    add_own_usage(child, usage);
    if (depth < kDeepest) add_usage_below(child, depth + 1, usage);
  }
}

}  // namespace

bool descendants_are_working(long& last_ticks) {
  Usage usage;
  add_usage_below(real_parent_of_children(), 1, usage);
  return std::exchange(last_ticks, usage.ticks) != usage.ticks || usage.running;
}

bool a_descendant_sleeps() {
  Usage usage;
  add_usage_below(real_parent_of_children(), 1, usage);
  return usage.sleeping;
}

pid_t real_parent_of(pid_t process) {
  std::array<char, 256> buffer{};
  std::string_view fields = read_small_file(Text("/proc/", process, "/stat"), buffer);
  const std::size_t name_end = fields.rfind(") ");
  if (name_end == std::string_view::npos) return 0;
  fields.remove_prefix(name_end + 2);
  take_number(fields);  // The state.
  return static_cast<pid_t>(take_number(fields));
}

bool is_real_descendant(pid_t process, pid_t ancestor) {
  while (process > 1 && (process = real_parent_of(process)) != ancestor) {
  }
  return process == ancestor && ancestor > 1;
}

void for_each_real_child(void (*action)(pid_t child, void* data), void* data) {
  std::array<char, 4096> buffer{};
  std::string_view children = read_small_file(Text("/proc/thread-self/children"), buffer);
  // Each ID ends with a space, so one that did not fit is left out rather than cut short.
  children = children.substr(0, children.rfind(' ') + 1);
  while (!children.empty()) action(static_cast<pid_t>(take_number(children)), data);
}

}  // namespace reweave::engine
