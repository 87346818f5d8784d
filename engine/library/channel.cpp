// Making, closing and destroying channels.
#include "engine/library/channel.h"

#include <cstdlib>
#include <memory>
#include <new>

#include "engine/core/ending.h"
#include "engine/core/log.h"
#include "engine/core/objects.h"
#include "engine/core/observer.h"
#include "engine/core/scheduler.h"
#include "engine/core/spin.h"

namespace reweave::engine {
namespace {

struct NilObject : ChannelObject {
  static constexpr ObjectKind kKind = ObjectKind::channel;
  bool named = false;
};

void wake_all_as_closed(Task* task, WaiterQueue& queue) {
  while (Waiter* waiter = first_waiter(queue)) {
    // As in Go, the timers of an instant have all fired before a close at that instant.
    if (waiter->selection->has_reserved_tick) {
      dequeue(*waiter);
    } else {
      waiter->clause->closed = true;
      claim(task, *waiter);
    }
  }
}

/// Whoever still waits on the channel did so through a handle that is gone, and now waits for ever.
void detach_from_run(Task* task, Channel& channel) {
  const BoundaryLock lock(channel.is_outside() || worker.tasks_waiting_outside != 0);
  if (channel.is_outside()) drop_waiters_after_fork(channel);
  deliver_reserved_tick(task, channel);
  disarm(channel.alarm);
  for (WaiterQueue* queue : {&channel.senders, &channel.receivers}) {
    while (queue->front != nullptr) dequeue(*queue->front);
  }
  if (task != nullptr && channel.object_run == home_of(task)) channel.object->destroyed = true;
}

void destroy(Channel& channel) {
  Task* const task = current_task();
  const bool at_home = task != nullptr && channel.home == home_of(task);
  if (at_home || channel.is_outside()) detach_from_run(task, channel);
  for (std::size_t index = 0; index < channel.size && channel.drop != nullptr; ++index) {
    Slot& slot = channel.slots[(channel.head + index) % channel.capacity];
    if (at_home) order_acquire(*task, slot.order);
    channel.drop(slot.value);
  }
  std::free(channel.slots);
  delete &channel;
}

}  // namespace

Channel& make_channel(std::size_t capacity, void (*drop)(Word), std::string_view name,
                      reweave_location made) {
  auto channel = std::make_unique<Channel>();
  channel->home = home_of(current_task());
  channel->capacity = capacity;
  channel->drop = drop;
  channel->made = made;
  if (!name.empty()) channel->name = name;
  if (capacity != 0) {
    channel->slots = static_cast<Slot*>(std::calloc(capacity, sizeof(Slot)));
    if (channel->slots == nullptr) {
      misuse(Text("there is no memory for a capacity of ", capacity, " in ", describe(*channel)));
    }
  }
  return *channel.release();
}

constexpr auto kKinds = std::to_array<std::string_view>({"channel", "timer", "ticker"});

Text describe(const Channel& channel) {
  return describe(kKinds[raw(channel.kind)], channel.name, channel.made);
}

Message name_of(const Channel& channel) {
  if (channel.is_timer()) return name_of_made(kKinds[raw(channel.kind)], channel.made);
  if (channel.name.empty()) return {Topic::unnamed_channel, file_name(channel.made), channel.made.line};
  return {Topic::named_channel, channel.name, file_name(channel.made), channel.made.line};
}

ChannelObject& make_channel_object(Channel* channel) {
  if (channel == nullptr) {
    auto& nil = object_at<NilObject>(nullptr);
    if (!std::exchange(nil.named, true))
      add_note(NoteKind::object_name, Topic::nil_channel, {.object = nil.id});
    return nil;
  }
  auto& object = make_for_run<ChannelObject>();
  register_object(object, channel->is_timer() ? ObjectKind::timer : ObjectKind::channel,
                  reinterpret_cast<std::uintptr_t>(channel));
  if (lane().order.detailed) add_note(NoteKind::object_name, name_of(*channel), {.object = object.id});
  channel->object = &object;
  channel->object_run = Home{run_epoch};
  return object;
}

void report_destroyed() { fail(Message(Topic::channel_destroyed)); }

void drop_waiters_after_fork(Channel& channel) {
  if (std::exchange(channel.generation, fork_generation()) == fork_generation()) return;
  channel.senders = {};
  channel.receivers = {};
}

void claim(Task* task, Waiter& waiter) {
  Selection& selection = *waiter.selection;
  selection.taken = waiter.clause;
  dequeue(waiter);
  if (selection.task == nullptr) {
    wake_threads(selection.signal);
  } else if (task != nullptr) {  // Otherwise the scheduler finds out when it next looks outside.
    for (const Waiter& other : selection.waiters) {
      if (&other != &waiter) record_also(*task, *other.object, Access::write);
    }
    order_acquire(*task, selection.order);
    order_release(*task, selection.order);
    wake(*selection.task);
  }
}

}  // namespace reweave::engine

using namespace reweave;
using namespace reweave::engine;

const reweave_error* reweave_channel_create(std::size_t capacity, void (*drop)(Word), reweave_string name,
                                            reweave_location made, Channel** channel) try {
  *channel = &make_channel(capacity, drop, detail::from_c(name), made);
  return nullptr;
} catch (const std::exception& error) {
  return to_c(error);
}

void reweave_channel_retain(Channel* channel) {
  if (channel != nullptr) channel->references.fetch_add(1, std::memory_order_relaxed);
}

void reweave_channel_release(Channel* channel) {
  if (channel->references.fetch_sub(1, std::memory_order_acq_rel) == 1) destroy(*channel);
}

const reweave_error* reweave_channel_close(Channel* channel) try {
  if (channel == nullptr) misuse("close of a nil channel");
  if (channel->is_timer()) misuse(Text("close of ", describe(*channel)));
  Task* const task = current_task();
  check_access(*channel, task, "close of");
  if (task != nullptr) {
    ChannelObject& object = object_of(channel);
    perform(*task, {Op::close, &object, REWEAVE_CALLER});
    check_alive(object);
    order_release(*task, object.order);
  }
  BoundaryLock lock(channel->is_outside() || worker.tasks_waiting_outside != 0);
  if (channel->is_outside()) drop_waiters_after_fork(*channel);
  if (std::exchange(channel->closed, true)) {
    misuse(Text("close of closed ", describe(*channel)));
  }
  wake_all_as_closed(task, channel->receivers);
  wake_all_as_closed(task, channel->senders);
  lock.unlock();
  if (task == nullptr) return nullptr;
  note_progress();
  resume(*task, REWEAVE_CALLER);
  return nullptr;
} catch (const std::exception& error) {
  return to_c(error);
}

const reweave_error* reweave_context_announce_end(Channel* done) try {
  Task* const task = current_task();
  check_access(*done, task, "cancel of the");
  if (task != nullptr) perform(*task, {Op::send, &object_of(done), REWEAVE_CALLER});
  return nullptr;
} catch (const std::exception& error) {
  return to_c(error);
}

std::size_t reweave_channel_size(Channel* channel) {
  if (channel == nullptr) return 0;
  Task* const task = current_task();
  if (task != nullptr && (channel->is_outside() || channel->home == home_of(task))) {
    ChannelObject& object = object_of(channel);
    perform(*task, {Op::inspect, &object, REWEAVE_CALLER});
    check_alive(object);
  }
  const BoundaryLock lock(channel->is_outside());
  return channel->size;
}

std::size_t reweave_channel_capacity(const Channel* channel) {
  return channel != nullptr ? channel->capacity : 0;
}
