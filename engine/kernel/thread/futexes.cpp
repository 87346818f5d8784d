#include "engine/kernel/thread/futexes.h"

#include <linux/futex.h>

#include <algorithm>
#include <cerrno>
#include <climits>

#include "engine/core/interrupt.h"
#include "engine/core/log.h"
#include "engine/core/outside.h"
#include "engine/core/state.h"
#include "engine/sync/futex.h"

namespace reweave::engine {
namespace {

using Word = const std::uint32_t;

class SharedWord final : public Outside {
 public:
  SharedWord(Word* word, std::uint32_t expected) : word_(word), expected_(expected) {}
  bool ready() override { return __atomic_load_n(word_, __ATOMIC_RELAXED) != expected_; }
  void explain(const Task& task) override { add_note(NoteKind::waiting, Topic::shared_futex, {task.id}); }

 private:
  Word* word_;
  std::uint32_t expected_;
};

int command_of(const CallWords& words) { return static_cast<int>(words[1]) & FUTEX_CMD_MASK; }

FutexWord word_in(const Call& call, std::size_t index) {
  return {call.get<Word*>(index), (call.words[1] & FUTEX_PRIVATE_FLAG) != 0};
}

bool is_shared(const Call& call) {
  return (call.words[1] & FUTEX_PRIVATE_FLAG) == 0 && is_shared_with_outside(call.get<Word*>(0));
}

long wait(const Call& call, std::uint32_t mask, bool absolute) {
  VirtualTime deadline = kNever;
  if (const auto* time = call.get<const timespec*>(3)) {
    if (time->tv_sec < 0 || !has_valid_nanoseconds(*time)) return -EINVAL;
    deadline = absolute ? deadline_at(*time) : deadline_after(*time);
  }
  SharedWord shared(call.get<Word*>(0), call.get<std::uint32_t>(2));
  for (;;) {
    const long result = futex_wait(call.task, word_in(call, 0), call.get<std::uint32_t>(2), mask, call.code,
                                   {.deadline = deadline, .outside = is_shared(call) ? &shared : nullptr});
    if (result != -EINTR) return result;
    const Handled handled = handle_interruptions(call.task);
    if (handled == Handled::breaking || (handled == Handled::restarting && deadline != kNever)) return result;
  }
}

long wake(const Call& call, std::uint32_t mask) {
  const auto most = static_cast<std::uint32_t>(std::max(call.get<int>(2), 1));
  const long outside = is_shared(call) || worker.has_outside_threads ? std::max(call.pass_on(), 0L) : 0;
  return outside + futex_wake(call.task, word_in(call, 0), most, mask, call.code);
}

long requeue(const Call& call) {
  if (call.get<int>(2) < 0 || call.get<int>(3) < 0 || call.words[4] % sizeof(Word) != 0) return -EINVAL;
  const long outside = is_shared(call) || worker.has_outside_threads ? std::max(call.pass_on(), 0L) : 0;
  const auto expected =
      command_of(call.words) == FUTEX_CMP_REQUEUE ? std::optional(call.get<std::uint32_t>(5)) : std::nullopt;
  const long inside = futex_requeue(call.task, word_in(call, 0), expected, call.get<std::uint32_t>(2),
                                    word_in(call, 4), call.get<std::uint32_t>(3), call.code);
  return inside < 0 ? inside : inside + outside;
}

/// Any waiter may wake for no reason, so those that would be passed over are woken too.
long wake_all(const Call& call, std::size_t index) {
  return futex_wake(call.task, word_in(call, index), INT_MAX, ~0U, call.code);
}

}  // namespace

long use_futex(const Call& call) {
  if (call.words[0] % sizeof(Word) != 0) return -EINVAL;
  const auto mask = call.get<std::uint32_t>(5);
  switch (command_of(call.words)) {
    case FUTEX_WAIT:
      return wait(call, ~0U, false);
    case FUTEX_WAIT_BITSET:
      return mask == 0 ? -EINVAL : wait(call, mask, true);
    case FUTEX_WAKE:
      return wake(call, ~0U);
    case FUTEX_WAKE_BITSET:
      return mask == 0 ? -EINVAL : wake(call, mask);
    case FUTEX_REQUEUE:
    case FUTEX_CMP_REQUEUE:
      return requeue(call);
    case FUTEX_WAKE_OP:
      if (const long error = call.pass_on(); error < 0) return error;
      return wake_all(call, 0) + wake_all(call, 4);
    case FUTEX_LOCK_PI:
    case FUTEX_LOCK_PI2:
    case FUTEX_WAIT_REQUEUE_PI:
      escape(call);
    default:
      return call.pass_on();
  }
}

bool is_idle_wake(const CallWords& words) {
  return command_of(words) == FUTEX_WAKE && !is_known_futex(reinterpret_cast<Word*>(words[0]));
}

}  // namespace reweave::engine
