// Sends, receives and selects. There are three ways to wait: a task on channels of its bubble, a task with a
// channel made outside among its cases, and a real thread.
#include <alloca.h>

#include <algorithm>

#include "engine/core/ending.h"
#include "engine/core/log.h"
#include "engine/core/outside.h"
#include "engine/core/scheduler.h"
#include "engine/core/spin.h"
#include "engine/core/state.h"
#include "engine/core/step.h"
#include "engine/library/transfer.h"
#include "engine/spin/repeats.h"

namespace reweave::engine {
namespace {

/// One call of send, recv or select.
struct Request {
  std::span<Case> cases;
  /// One for each case that is not nil. Their `channel` is null until they are queued.
  std::span<Waiter> waiters;
  bool blocks = true;
  Operation operation;

  [[nodiscard]] std::size_t index_of(const Case& clause) const {
    return static_cast<std::size_t>(&clause - cases.data());
  }
};

/// One of the waiters for which `eligible` holds, or null. `pick(n)` returns a number below n.
template <class Eligible, class Pick>
[[gnu::always_inline]] inline Waiter* one_of(std::span<Waiter> waiters, Eligible eligible, Pick pick) {
  Waiter* first = nullptr;
  std::uint32_t count = 0;
  for (Waiter& waiter : waiters) {
    if (eligible(waiter) && count++ == 0) first = &waiter;
  }
  if (count <= 1) return first;
  for (std::uint32_t skip = pick(count); skip != 0;) skip -= eligible(*++first) ? 1 : 0;
  return first;
}

template <class Eligible>
[[gnu::always_inline]] inline Waiter* choose_among(Task& task, std::span<Waiter> waiters, Eligible eligible) {
  return one_of(waiters, eligible,
                [&](std::uint32_t count) { return choose(task, ChoiceKind::select, count); });
}

[[gnu::always_inline]] inline void join_queue(Selection& selection, Waiter& waiter) {
  waiter.selection = &selection;
  waiter.channel = waiter.clause->channel;
  enqueue(waiter);
  if (waiter.channel->is_timer() && !waiter.channel->is_outside()) update_timer(*waiter.channel);
}

[[gnu::always_inline]] inline void leave_queues(Selection& selection) {
  for (Waiter& waiter : selection.waiters) {
    Channel* channel = waiter.channel;
    if (channel == nullptr) continue;
    dequeue(waiter);
    if (!channel->is_timer() || channel->is_outside()) continue;
    if (channel->reserved_for == &waiter) channel->reserved_for = nullptr;
    update_timer(*channel);
  }
}

/// Returns the index of the case that ended a wait. Its channel may have been destroyed by now.
[[gnu::always_inline]] inline std::size_t finish_wait(const Request& request, const Case& taken) {
  if (taken.sends && taken.closed) [[unlikely]]
    misuse("send on closed channel: it was closed while the send was waiting");
  return request.index_of(taken);
}

/// A step names only the first case's channel, so the other channels are recorded as further accesses.
[[gnu::always_inline]] inline void record_other_objects(Task& task, std::span<const Waiter> waiters) {
  for (std::size_t index = 1; index < waiters.size(); ++index)
    record_also(task, *waiters[index].object, Access::write);
}

/// For a task that has woken although nothing claimed it: one of its timers has fired.
void take_reserved_tick(Task& task, Selection& selection) {
  record_other_objects(task, selection.waiters);
  Waiter& waiter = *choose_among(task, selection.waiters, [](const Waiter& candidate) {
    return candidate.channel != nullptr && candidate.channel->reserved_for == &candidate;
  });
  order_acquire(task, waiter.object->order);
  waiter.clause->value = take_tick(*waiter.channel);
  selection.taken = waiter.clause;
}

[[gnu::always_inline]] inline std::size_t complete(Task& task, const Request& request, Case& clause,
                                                   BoundaryLock& lock) {
  const bool enables_others = carry_out(&task, clause);
  lock.unlock();
  if (enables_others) {
    task.misses = 0;
    note_progress();
    step::perform_minor(task, {Op::resume, nullptr, request.operation.code});
  }
  return request.index_of(clause);
}

[[gnu::always_inline]] inline std::size_t miss(Task& task, const Request& request, BoundaryLock& lock) {
  lock.unlock();
  note_miss(task, request.operation.code);
  return REWEAVE_NO_CASE;
}

[[gnu::always_inline]] inline std::size_t select_inside(Task& task, const Request& request) {
  BoundaryLock lock(worker.tasks_waiting_outside != 0);
  if (Waiter* ready = choose_among(task, request.waiters, [](Waiter& it) { return is_ready(*it.clause); })) {
    return complete(task, request, *ready->clause, lock);
  }
  if (!request.blocks) return miss(task, request, lock);

  Selection selection{&task, request.waiters};
  order_release(task, selection.order);
  for (Waiter& waiter : request.waiters) join_queue(selection, waiter);
  task.misses = 0;
  lock.unlock();
  step::park_again(task);
  if (worker.tasks_waiting_outside != 0) lock.lock();
  if (selection.taken == nullptr) take_reserved_tick(task, selection);
  order_acquire(task, selection.order);
  leave_queues(selection);
  return finish_wait(request, *selection.taken);
}

bool is_outside(const Waiter& waiter) { return waiter.clause->channel->is_outside(); }

/// A task's wait for a real thread, or for real time.
class OutsideChannels final : public Outside {
 public:
  explicit OutsideChannels(Selection& selection) : selection_(&selection) {}

  /// Also carries out a case that no thread will claim: a real timer that is due, or a channel that a replay
  /// did not queue on because it was ready earlier than in the recording.
  bool ready() override {
    const BoundaryLock lock;
    for (Waiter& waiter : selection_->waiters) {
      if (selection_->taken != nullptr) break;
      if (!is_outside(waiter)) continue;
      const Channel& channel = *waiter.clause->channel;
      if ((waiter.channel != nullptr && !channel.is_timer()) || !is_ready(*waiter.clause)) continue;
      selection_->taken = waiter.clause;
      if (waiter.clause->sends && channel.closed) {
        waiter.clause->closed = true;
      } else {
        carry_out(nullptr, *waiter.clause);
      }
    }
    return selection_->taken != nullptr;
  }

  void explain(const Task& task) override {
    const Waiter& waiter = *std::ranges::find_if(selection_->waiters, is_outside);
    add_note(NoteKind::waiting,
             Message(waiter.clause->sends ? Topic::send_outside : Topic::receive_outside)
                 .with(name_of(*waiter.clause->channel)),
             {task.id, waiter.object->id});
    add_note(NoteKind::advice, Topic::make_channel_inside);
  }

 private:
  Selection* selection_;
};

/// A bit for each case that is outside and ready. Cases past the 64th share the last bit.
std::uint64_t bit_of(const Request& request, const Waiter& waiter) {
  return std::uint64_t{1} << std::min<std::ptrdiff_t>(&waiter - request.waiters.data(), 63);
}

std::uint64_t ready_outside(const Request& request) {
  std::uint64_t ready = 0;
  for (const Waiter& waiter : request.waiters) {
    if (!is_outside(waiter)) continue;
    drop_waiters_after_fork(*waiter.clause->channel);
    if (is_ready(*waiter.clause)) ready |= bit_of(request, waiter);
  }
  return ready;
}

/// What is ready outside depends on real time, so it is recorded. A replay waits for what was ready then, and
/// overlooks what was not.
std::uint64_t observe_outside(Task& task, const Request& request, BoundaryLock& lock) {
  const std::uint64_t seen = observe(task, ready_outside(request));
  const Time start = real_now();
  while ((seen & ~ready_outside(request)) != 0) {
    if (real_now() - start > settings().hang_timeout) {
      end_run_here(Ending::diverged, Message(Topic::diverged, lane().outcome.steps)
                                         .with({Topic::expected_wake, raw(task.id)})
                                         .with({Topic::came_nothing, raw(task.id)}));
    }
    std::uint32_t nobody = 0;
    ++lane().heartbeat;
    lock.sleep(nobody, real_now() + std::chrono::microseconds(200));
  }
  return seen;
}

/// Holds a reference to each channel, since the scheduler looks at them while the task is parked.
class Retained {
 public:
  explicit Retained(std::span<const Case> cases) : cases_(cases) {
    for (const Case& clause : cases_) reweave_channel_retain(clause.channel);
  }
  ~Retained() {
    for (const Case& clause : cases_) {
      if (clause.channel != nullptr) reweave_channel_release(clause.channel);
    }
  }
  Retained(const Retained&) = delete;
  Retained& operator=(const Retained&) = delete;

 private:
  std::span<const Case> cases_;
};

/// Real threads have no place in the order of tasks, so each use of an outside channel follows all before it.
void order_through_outside(Task& task, const Request& request) {
  for (const Waiter& waiter : request.waiters) {
    if (!is_outside(waiter)) continue;
    order_acquire(task, waiter.object->order);
    order_release(task, waiter.object->order);
  }
}

[[gnu::noinline]] std::size_t select_across(Task& task, const Request& request) {
  add_trait(trait::kUnmodelledOrder);
  const Retained retained(request.cases);
  order_through_outside(task, request);
  BoundaryLock lock;
  const std::uint64_t seen = observe_outside(task, request, lock);
  const auto eligible = [&](const Waiter& waiter) {
    return (!is_outside(waiter) || (seen & bit_of(request, waiter)) != 0) && is_ready(*waiter.clause);
  };
  if (Waiter* ready = choose_among(task, request.waiters, eligible)) {
    return complete(task, request, *ready->clause, lock);
  }
  if (!request.blocks) return miss(task, request, lock);

  Selection selection{&task, request.waiters};
  order_release(task, selection.order);
  // Check every case before queueing any, or a send could match a receive of the same select.
  for (Waiter& waiter : request.waiters) waiter.selection = is_ready(*waiter.clause) ? nullptr : &selection;
  for (Waiter& waiter : request.waiters) {
    if (waiter.selection != nullptr) join_queue(selection, waiter);
  }
  ++worker.tasks_waiting_outside;
  lock.unlock();
  OutsideChannels outside(selection);
  park(task, request.operation, {.outside = &outside});
  lock.lock();
  --worker.tasks_waiting_outside;
  if (selection.taken == nullptr) take_reserved_tick(task, selection);
  order_acquire(task, selection.order);
  order_through_outside(task, request);
  leave_queues(selection);
  return finish_wait(request, *selection.taken);
}

[[gnu::noinline]] std::size_t select_on_thread(const Request& request) {
  BoundaryLock lock;
  for (const Waiter& waiter : request.waiters) drop_waiters_after_fork(*waiter.clause->channel);
  if (Waiter* ready =
          one_of(request.waiters, [](Waiter& it) { return is_ready(*it.clause); }, pick_at_random)) {
    carry_out(nullptr, *ready->clause);
    return request.index_of(*ready->clause);
  }
  if (!request.blocks) return REWEAVE_NO_CASE;

  Selection selection{nullptr, request.waiters};
  for (Waiter& waiter : request.waiters) join_queue(selection, waiter);
  while (selection.taken == nullptr) {
    Waiter* earliest = nullptr;
    for (Waiter& waiter : request.waiters) {
      if (waiter.channel == nullptr || !waiter.channel->is_timer()) continue;
      if (earliest == nullptr || waiter.channel->due < earliest->channel->due) earliest = &waiter;
    }
    if (earliest != nullptr && is_ready(*earliest->clause)) {
      carry_out(nullptr, *earliest->clause);
      selection.taken = earliest->clause;
    } else {
      lock.sleep(selection.signal, earliest != nullptr ? earliest->channel->due : Time::max());
    }
  }
  leave_queues(selection);
  return finish_wait(request, *selection.taken);
}

/// `room` has a place for each case.
[[gnu::always_inline]] inline std::size_t select(std::span<Case> cases, Waiter* room, bool blocks, Op op,
                                                 Code code) {
  Task* const task = current_task();
  bool crosses = false;
  std::size_t count = 0;
  for (Case& clause : cases) {
    Channel* channel = clause.channel;
    if (channel == nullptr) continue;
    check_access(*channel, task, op == Op::select ? "select on" : clause.sends ? "send on" : "receive on");
    if (clause.sends && channel->is_timer()) [[unlikely]]
      misuse(Text("send on ", describe(*channel)));
    crosses |= channel->is_outside();
    Waiter& waiter = room[count++];
    waiter.clause = &clause;
    waiter.channel = nullptr;
    waiter.object = task != nullptr ? &object_of(channel) : nullptr;
  }
  const std::span<Waiter> waiters(room, count);
  if (task == nullptr) return select_on_thread({cases, waiters, blocks});

  const Request request{cases, waiters, blocks, {op, count != 0 ? room->object : &object_of(nullptr), code}};
  step::perform(*task, request.operation);
  record_other_objects(*task, waiters);
  for (const Waiter& waiter : waiters) check_alive(*static_cast<ChannelObject*>(waiter.object));
  return crosses ? select_across(*task, Request(request)) : select_inside(*task, request);
}

[[gnu::noinline]] void transfer_by_select(Case& only, Code code) {
  Waiter room;  // NOLINT(cppcoreguidelines-pro-type-member-init)
  select({&only, 1}, &room, true, only.sends ? Op::send : Op::receive, code);
}

/// The fast path of select(), for one plain channel of the bubble in a process with no other thread.
[[gnu::always_inline]] inline void transfer_inside(Task& task, Case& only, Code code) {
  Channel& channel = *only.channel;
  ChannelObject& object = object_of(&channel);
  step::perform(task, {only.sends ? Op::send : Op::receive, &object, code});
  check_alive(object);
  if (is_ready(only)) {
    if (!carry_out(&task, only)) return;
    task.misses = 0;
    note_progress();
    step::perform_minor(task, {Op::resume, nullptr, code});
    return;
  }
  Waiter waiter{nullptr, &only, &channel, &object};
  Selection selection{&task, {&waiter, 1}};
  waiter.selection = &selection;
  order_release(task, selection.order);
  enqueue(waiter);
  task.misses = 0;
  step::park_again(task);
  order_acquire(task, selection.order);
  if (only.sends && only.closed) [[unlikely]]
    misuse("send on closed channel: it was closed while the send was waiting");
}

}  // namespace
}  // namespace reweave::engine

using namespace reweave;
using namespace reweave::engine;

const reweave_error* reweave_transfer(Case* only) try {
  Task* const task = current_task();
  if (task != nullptr && only->channel != nullptr && only->channel->home == home_of(task) &&
      !only->channel->is_timer() && !worker.has_outside_threads) [[likely]] {
    transfer_inside(*task, *only, REWEAVE_CALLER);
  } else {
    transfer_by_select(*only, REWEAVE_CALLER);
  }
  return nullptr;
} catch (const std::exception& error) {
  return to_c(error);
}

const reweave_error* reweave_select(Case* cases, std::size_t count, bool blocks, std::size_t* taken) try {
  auto* room = static_cast<Waiter*>(alloca((count + 1) * sizeof(Waiter)));
  *taken = engine::select({cases, count}, room, blocks, Op::select, REWEAVE_CALLER);
  return nullptr;
} catch (const std::exception& error) {
  return to_c(error);
}
