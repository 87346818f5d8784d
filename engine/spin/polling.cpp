#include "engine/spin/polling.h"

#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <array>
#include <optional>

#include "engine/core/log.h"
#include "engine/core/spin.h"
#include "engine/core/state.h"
#include "engine/protocol/race_fact.h"
#include "engine/spin/recurrence.h"
#include "engine/spin/state_hash.h"

namespace reweave::engine {
namespace {

/// The first steps of a wait leave the task ready, so that it can go on as soon as the word is stored.
constexpr std::uint32_t kStepsBeforeRest = 2;
/// Enough for a back-off that doubles to reach its limit, after which its locals recur.
constexpr std::uint32_t kStepsBeforeNative = 64;
/// An instruction that sees a new value this often is in a computation, which then gives way like a wait.
constexpr std::uint32_t kVisitsBeforeGivingWay = 256;
/// A wait lets the other tasks use this share of Settings::max_steps, and then runs natively in any case.
constexpr std::uint64_t kShareOfSteps = 4;
/// A fact's level lies above its offset in the module.
constexpr unsigned kLevelShift = 30;

/// What one instruction last saw at one address.
struct Word {
  Code code = nullptr;
  std::uintptr_t address = 0;
  std::uint64_t value = 0;
  bool was_repeat = false;
  std::uint64_t steps_of_others = 0;  ///< PollWatch::steps_of_others at that time.
};

/// A stretch in which no other task has changed what the task polls.
struct PollingWait {
  std::uint32_t visits = 0;
  std::uint32_t steps = 0;
  std::uint64_t first_step = 0;
  std::uint64_t first_turn = 0;
  VirtualTime start{};
  WaitLevel level = WaitLevel::none;
  Recurrence locals;
  bool runs_natively = false;
};

/// The check that an iteration changes nothing at all.
struct MemoryCheck {
  std::uint64_t locals = 0;
  std::optional<std::uint64_t> memory;
  std::uint32_t visits = 0;
};

struct PollWatch {
  std::uint64_t last_step = 0;
  std::uint64_t steps_of_others = 0;  ///< Made while this task gave way.
  std::array<Word, 32> words{};
  std::uint32_t words_added = 0;
  PollingWait wait;
  MemoryCheck check;
  std::uint32_t free_spins = 0;  ///< The task's, at its last visit.
  WaitLevel granted = WaitLevel::none;
  std::optional<std::uint64_t> endless_at_progress;
};

}  // namespace

struct PollWatches {
  Map<PollWatch*> by_task;
  Map<WaitLevel> levels_by_code;
  void (*unmute)() = nullptr;
};

namespace {

PollWatches& poll_watches() { return *this_run().poll_watches; }

PollWatch& watch_of(const Task& task) {
  PollWatch*& watch = poll_watches().by_task[raw(task.id)];
  if (watch == nullptr) watch = &make_for_run<PollWatch>();
  if (watch->last_step != task.last_step) *watch = {.last_step = task.last_step};
  return *watch;
}

std::uint64_t level_fact(Code code, WaitLevel level) {
  dl_find_object module{};
  if (_dl_find_object(const_cast<void*>(code), &module) != 0) return 0;
  const std::uintptr_t offset = reinterpret_cast<std::uintptr_t>(code) - module.dlfo_link_map->l_addr;
  return race_fact(RaceFact::waited, module.dlfo_link_map->l_name,
                   offset + (std::uint64_t{raw(level)} << kLevelShift));
}

WaitLevel& level_at(Code code) {
  const auto key = reinterpret_cast<std::uintptr_t>(code);
  if (WaitLevel* known = poll_watches().levels_by_code.find(key)) return *known;
  auto level = raw(WaitLevel::endless);
  while (level != 0 && !std::ranges::binary_search(lane().learned.view(), level_fact(code, WaitLevel{level})))
    --level;
  return poll_watches().levels_by_code[key] = WaitLevel{level};
}

void raise_level(Code code, WaitLevel level) {
  if (level <= level_at(code)) return;
  level_at(code) = level;
  add_trait(trait::kFoundLoop);
  const std::uint64_t fact = level_fact(code, level);
  if (fact != 0 && lane().new_facts.push(fact)) lane().batch_ends = true;
}

/// Returns whether the instruction saw the same here last time.
bool sees_same(PollWatch& watch, Code code, const Poll& poll) {
  const Word seen{code, poll.address, poll.value, false, watch.steps_of_others};
  const auto word = std::ranges::find_if(
      watch.words, [&](const Word& other) { return other.code == code && other.address == poll.address; });
  if (word == watch.words.end()) {
    watch.words[watch.words_added++ % watch.words.size()] = seen;
    return false;
  }
  const Word last = std::exchange(*word, seen);
  word->was_repeat = last.value == poll.value;
  if (!word->was_repeat && last.was_repeat && last.steps_of_others != watch.steps_of_others) {
    note_progress();  // A plain store tells the scheduler nothing by itself.
    watch.wait = {};
  }
  return word->was_repeat;
}

bool has_waited_enough(const PollingWait& wait) {
  if (wait.steps < kStepsBeforeNative) return false;
  if (lane().outcome.steps - wait.first_step >= settings().max_steps / kShareOfSteps) return true;
  const Nanoseconds allowed = duration_of(wait.level);
  return !wait.locals.is_recurring() &&
         (now() - wait.start >= allowed ||
          turns() - wait.first_turn >= static_cast<std::uint64_t>(allowed / kTimePerTurn));
}

bool is_known_endless(const PollWatch& watch) {
  return watch.endless_at_progress == this_run().spinning.progress_count;
}

/// Goes round once more with no other task in between, and compares all of memory. Returns nothing until it
/// has come round.
std::optional<bool> changes_nothing(const Task& task, PollWatch& watch, const Frame& frame,
                                    std::uint64_t locals) {
  // A debugger has no watchdog to take a sample, and only replays what has been judged.
  if (lane().order.debugged && watch.wait.level == WaitLevel::endless) return true;
  if (!watch.wait.locals.is_recurring() || frame.stack_pointer == 0 || worker.has_outside_threads)
    return false;
  MemoryCheck& check = watch.check;
  if (check.visits++ == 0) {
    check = {locals, hash_memory(task, frame), 1};
    return std::nullopt;
  }
  if (locals != check.locals && check.visits <= Recurrence::kLongestCycle) return std::nullopt;
  const MemoryCheck first = std::exchange(check, {});
  return locals == first.locals && first.memory && first.memory == hash_memory(task, frame);
}

void give_way(Task& task, PollWatch& watch, const Operation& operation) {
  PollingWait& wait = watch.wait;
  if (wait.steps++ == 0) {
    wait.first_step = lane().outcome.steps;
    wait.first_turn = turns();
    wait.start = now();
  }
  add_trait(trait::kUnmodelledOrder);  // The store that ends the wait is not a step.
  const std::uint64_t steps = lane().outcome.steps;
  task.free_spins = 0;
  if (wait.steps <= kStepsBeforeRest) {
    spin(task, operation.op, operation.code, operation.object);
  } else {
    rest(task, operation, !is_known_endless(watch));
  }
  watch.last_step = task.last_step;
  watch.free_spins = 0;
  watch.steps_of_others += lane().outcome.steps - steps - 1;
  if (wait.locals.is_recurring() || wait.level != WaitLevel::none) skip_free_spins(task);
}

void resume_watching() {
  poll_watches().unmute();
  // The task has left its loop by itself, so it was working, and may have ended the waits of others.
  if (is_overdue()) note_progress();
}

bool watch_poll(Task& task, const Operation& operation, const Poll& poll) {
  PollWatch& watch = watch_of(task);
  PollingWait& wait = watch.wait;
  if (wait.runs_natively) return false;
  raise_level(operation.code, std::exchange(watch.granted, WaitLevel::none));
  if (!sees_same(watch, operation.code, poll) && ++wait.visits <= kVisitsBeforeGivingWay) return true;

  wait.level = std::max(wait.level, level_at(operation.code));
  const Frame frame = frame_at(task, poll.stack_pointer,
                               fold(poll.registers, reinterpret_cast<std::uintptr_t>(operation.code)));
  const std::uint64_t locals = frame.stack_pointer != 0 ? hash_locals(task, frame) : frame.registers;
  wait.locals.add(locals);
  if (is_overdue() && !is_known_endless(watch)) {
    const std::optional<bool> is_idle = changes_nothing(task, watch, frame, locals);
    if (!is_idle) return true;
    if (*is_idle) note_endless_loop(task);
    wait.runs_natively = !*is_idle;
  } else {
    wait.runs_natively = !is_known_endless(watch) && has_waited_enough(wait);
  }
  if (wait.runs_natively) return false;
  give_way(task, watch, operation);
  return true;
}

}  // namespace

bool before_polled(Task& task, const Operation& operation, const Poll& poll, void (*unmute)()) {
  // A loop that also yields gives way by itself, and would only be slowed down in its free spins.
  if (task.free_spins < std::exchange(watch_of(task).free_spins, task.free_spins)) {
    call_at_next_switch_point(unmute);
    return false;
  }
  if (watch_poll(task, operation, poll)) return true;
  poll_watches().unmute = unmute;
  call_at_next_switch_point(resume_watching);
  return false;
}

bool runs_natively(const Task& task) { return watch_of(task).wait.runs_natively; }

WaitLevel known_level(const Task& task) { return watch_of(task).wait.level; }

void grant_level(Task& task, WaitLevel level) {
  PollWatch& watch = watch_of(task);
  watch.granted = level;
  watch.wait = {};
  call_at_next_switch_point(nullptr);
  if (poll_watches().unmute != nullptr) poll_watches().unmute();
}

void note_endless_loop(Task& task) {
  // Until then other tasks may yet change something that the loop reads, and that is not polled.
  if (is_overdue()) watch_of(task).endless_at_progress = this_run().spinning.progress_count;
}

}  // namespace reweave::engine
