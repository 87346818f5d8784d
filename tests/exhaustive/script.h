// Small programs over all the primitives: what the property generates and programs/interpreter.cpp runs.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace reweave::test {

/// Most act on one of two objects, which an instruction's operand picks, and note what they saw.
enum class Do : std::uint8_t {
  load,
  store,
  exchange,
  compare_exchange,
  store_both,  ///< One store of twice the size, over both atomics.
  count_locked,
  lock,  ///< Held until `unlock` or the task's end.
  unlock,
  try_lock,
  timed_lock,
  read_locked,
  write_locked,
  try_read_locked,
  try_write_locked,
  wait,
  timed_wait,  ///< The operand is the timeout in seconds, as for `sleep`.
  notify_one,
  notify_all,
  post,
  acquire,
  try_acquire,
  timed_acquire,
  futex_wait,
  futex_wake,
  call_once,
  arrive,
  write_pipe,
  read_pipe,
  poll_pipe,
  send,
  receive,
  try_send,
  try_receive,
  close,
  size,
  select_receives,
  select_send_or_receive,
  select_timer,
  stop_timer,
  reset_timer,
  stop_callback,
  reset_callback,
  done,
  wait_for_group,
  sleep,
  yield,
  start_child,
  join_child,
  skip_if_zero,  ///< Skips the next instruction if the task last saw a zero.
  fail_if_zero,
  raise_flag,
  await_flag,
  await_flag_locked,
  count_spin_locked,
  count_try_locked,
  count_both_locked,  ///< Backs off and tries again, as std::lock does.
};

// clang-format off
inline constexpr std::array kDoNames = std::to_array<std::string_view>({
    "load", "store", "exchange", "compare_exchange", "store_both", "count_locked", "lock", "unlock",
    "try_lock", "timed_lock", "read_locked", "write_locked", "try_read_locked", "try_write_locked",
    "wait", "timed_wait", "notify_one", "notify_all", "post", "acquire", "try_acquire", "timed_acquire",
    "futex_wait", "futex_wake", "call_once", "arrive", "write_pipe", "read_pipe", "poll_pipe", "send",
    "receive", "try_send", "try_receive", "close", "size", "select_receives", "select_send_or_receive",
    "select_timer", "stop_timer", "reset_timer", "stop_callback", "reset_callback", "done",
    "wait_for_group", "sleep", "yield", "start_child", "join_child", "skip_if_zero", "fail_if_zero",
    "raise_flag", "await_flag", "await_flag_locked", "count_spin_locked", "count_try_locked",
    "count_both_locked"});
// clang-format on
static_assert(kDoNames.size() == static_cast<std::size_t>(Do::count_both_locked) + 1);

struct Instruction {
  Do what{};
  int operand = 0;
};

/// The file in which each run of the interpreter leaves its outcome: what each task saw, and where it
/// stopped.
struct Ledger {
  using Entry = std::array<char, 120>;

  /// Gives a loop only a few turns, after which the run has no outcome. The search then needs to know nothing
  /// about loops, which makes it an oracle for one that does.
  bool cuts_loops;
  std::uint32_t size;
  std::array<Entry, 1 << 12> entries;
};

}  // namespace reweave::test
