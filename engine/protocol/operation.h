// The operations that a task can announce, and the one definition of which of them conflict.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "engine/protocol/ids.h"

namespace reweave {

/// Recordings store these numbers, so enumerators are only ever appended.
enum class ObjectKind : std::uint8_t {
  none,
  task,
  mutex,
  rwlock,
  condition,
  semaphore,
  futex,
  once,
  barrier,
  descriptor,
  channel,
  wait_group,
  timer,
  memory,
  signal,
  other,
};

/// Recordings store these numbers, so enumerators are only ever appended. A step whose attempt did not
/// succeed (a refused try-lock, a timeout, a failed compare-and-swap) is followed by a `fail` event.
enum class Op : std::uint8_t {
  start,   ///< A task's first step.
  spawn,   ///< The parent goes on after starting a child.
  resume,  ///< A task goes on after an unlock or a notify.
  join,
  exit,  ///< `main` has returned, or `exit` was called.
  yield,
  sleep,
  settle,  ///< reweave::wait()
  lock,    ///< Of a mutex, or of a read-write lock for writing.
  try_lock,
  unlock,
  read_lock,
  try_read_lock,
  read_unlock,
  wait,  ///< Joins a condition variable's waiters. Followed by `unlock`, `wake_up` and `lock`.
  wake_up,
  notify_one,
  notify_all,
  destroy,
  acquire,  ///< Of a semaphore.
  try_acquire,
  release,
  futex_wait,  ///< Compares the word. Followed by `wake_up` if the task slept.
  futex_wake,
  enter_once,
  leave_once,
  arrive,   ///< At a barrier. Followed by `wake_up` if the task slept.
  inspect,  ///< Reads a primitive's state: a semaphore's value, a channel's size.
  read,
  write,
  poll,
  accept,
  connect,
  close,
  control,  ///< Any other change to a descriptor.
  wait_for_child,
  send_signal,
  wait_for_signal,
  cancel,
  system_call,
  send,
  receive,
  select,
  add,  ///< To a WaitGroup.
  wait_for_group,
  set_timer,
  atomic_load,
  atomic_store,
  atomic_update,
  compare_exchange,
  fence,
  load,
  store,
  free,
  read_clock,    ///< A step only when a task reads the clock over and over.
  write_intent,  ///< Queues for a writer-preferring lock, which keeps new readers out.
  annotation,    ///< Tells the race detector of a release or an acquire, as __tsan_release does.
  reread_clock,  ///< Reads the clock again with no step since the last time, so it may be held up in between.
  choose,        ///< reweave::choose()
  // Instructions in code without hooks. See engine/sites/sites.h.
  locked_add,
  locked_update,  ///< An exchange, a seq_cst store or a change of bits.
  locked_compare,
  locked_fence,
  after_locked,  ///< A task goes on after one of the first three.
  polled_load,
  open_file,    ///< Of a name that is there or not. Opening with O_CREAT or O_TRUNC is a `write`.
  stat,         ///< Any look at a name or at a file's status.
  change_file,  ///< Of its mode, owner, dates or size.
  read_file,
  write_file,
  seek,
  close_file,
  control_file,    ///< Gets or sets the flags or options of a descriptor.
  new_descriptor,  ///< Makes a pipe, a socket, a duplicate or the like.
  send_rest,       ///< A send goes on after its first part has arrived.
  exit_handler,    ///< Runs a static destructor, or a function that was given to atexit.
  terminate,       ///< The process ends after the last of those.
  libc_read,       ///< Of state that libc keeps between calls, such as the environment.
  libc_write,
  fork,  ///< Followed by `spawn`.
  exec,
};

/// How an operation touches its object.
enum class Access : std::uint8_t { none, read, write };

struct OpTraits {
  std::string_view name;
  Access access;
};

inline constexpr std::array kOpTraits = std::to_array<OpTraits>({
    {"start", Access::none},
    {"spawn", Access::none},
    {"resume", Access::none},
    {"join", Access::read},
    {"exit", Access::none},
    {"yield", Access::none},
    {"sleep", Access::none},
    {"settle", Access::none},
    {"lock", Access::write},
    {"try_lock", Access::write},
    {"unlock", Access::write},
    {"read_lock", Access::read},
    {"try_read_lock", Access::read},
    {"read_unlock", Access::read},
    {"wait", Access::write},
    {"wake_up", Access::write},
    {"notify_one", Access::write},
    {"notify_all", Access::write},
    {"destroy", Access::write},
    {"acquire", Access::write},
    {"try_acquire", Access::write},
    {"release", Access::write},
    {"futex_wait", Access::write},
    {"futex_wake", Access::write},
    {"enter_once", Access::write},
    {"leave_once", Access::write},
    {"arrive", Access::write},
    {"inspect", Access::read},
    {"read", Access::write},
    {"write", Access::write},
    {"poll", Access::write},
    {"accept", Access::write},
    {"connect", Access::write},
    {"close", Access::write},
    {"control", Access::write},
    {"wait_for_child", Access::write},
    {"send_signal", Access::write},
    {"wait_for_signal", Access::write},
    {"cancel", Access::write},
    {"system_call", Access::write},
    {"send", Access::write},
    {"receive", Access::write},
    {"select", Access::write},
    {"add", Access::write},
    {"wait_for_group", Access::write},
    {"set_timer", Access::write},
    {"atomic_load", Access::read},
    {"atomic_store", Access::write},
    {"atomic_update", Access::write},
    {"compare_exchange", Access::write},
    {"fence", Access::none},
    {"load", Access::read},
    {"store", Access::write},
    {"free", Access::write},
    {"read_clock", Access::none},
    {"write_intent", Access::write},
    {"annotation", Access::write},
    {"reread_clock", Access::none},
    {"choose", Access::none},
    {"locked_add", Access::write},
    {"locked_update", Access::write},
    {"locked_compare", Access::write},
    {"locked_fence", Access::none},
    {"after_locked", Access::write},
    {"polled_load", Access::read},
    {"open_file", Access::read},
    {"stat", Access::read},
    {"change_file", Access::write},
    {"read_file", Access::read},
    {"write_file", Access::write},
    {"seek", Access::read},
    {"close_file", Access::read},
    {"control_file", Access::read},
    {"new_descriptor", Access::write},
    {"send_rest", Access::write},
    {"exit_handler", Access::none},
    {"terminate", Access::none},
    {"libc_read", Access::read},
    {"libc_write", Access::write},
    {"fork", Access::none},
    {"exec", Access::none},
});
static_assert(kOpTraits.size() == raw(Op::exec) + 1);

inline constexpr std::array kObjectKindNames =
    std::to_array<std::string_view>({"nothing", "task", "mutex", "read-write lock", "condition variable",
                                     "semaphore", "futex", "one-time initialisation", "barrier", "descriptor",
                                     "channel", "wait group", "timer", "memory", "signal", "object"});
static_assert(kObjectKindNames.size() == raw(ObjectKind::other) + 1);

constexpr std::string_view name_of(Op op) { return kOpTraits[raw(op)].name; }
constexpr std::string_view name_of(ObjectKind kind) { return kObjectKindNames[raw(kind)]; }
constexpr Access access_of(Op op) { return kOpTraits[raw(op)].access; }

/// Whether a step of this kind may be the last of its process.
constexpr bool may_end_process(Op op) { return op == Op::exit || op == Op::terminate; }

/// Whether the order of two accesses to one object can matter.
constexpr bool conflict(Access first, Access second) {
  return first != Access::none && second != Access::none &&
         (first == Access::write || second == Access::write);
}

/// Whether a step of this kind, unless it fails, leaves its task holding the object.
constexpr bool takes_hold(Op op) {
  return op == Op::lock || op == Op::try_lock || op == Op::read_lock || op == Op::try_read_lock ||
         op == Op::enter_once;
}

constexpr bool is_locked(Op op) { return op >= Op::locked_add && op <= Op::after_locked; }

/// Whether a step of this kind is only the switch point after the task's step before.
constexpr bool is_sequel(Op op) { return op == Op::resume || op == Op::after_locked; }

constexpr bool ends_hold(Op op) { return op == Op::unlock || op == Op::read_unlock || op == Op::leave_once; }

}  // namespace reweave
