// Carrying out one case that needs no waiting. `task` is the caller, and null for a real thread.
#pragma once

#include "engine/core/observer.h"
#include "engine/core/state.h"
#include "engine/library/channel.h"

namespace reweave::engine {

[[gnu::always_inline]] inline bool is_ready(const Case& clause) {
  Channel& channel = *clause.channel;
  if (clause.sends) {
    return first_waiter(channel.receivers) != nullptr || channel.size < channel.capacity || channel.closed;
  }
  if (channel.is_timer()) return timer_is_ready(channel);
  return first_waiter(channel.senders) != nullptr || channel.size != 0 || channel.closed;
}

/// As in Go's memory model, a send comes before its receive, and that before the send which reuses its slot.
inline Slot& use_slot(Task* task, Channel& channel, std::size_t position) {
  const std::size_t index = channel.head + position;
  Slot& slot = channel.slots[index < channel.capacity ? index : index - channel.capacity];
  if (worker.observer != nullptr && !channel.is_outside()) [[unlikely]] {
    order_acquire(*task, slot.order);
    order_release(*task, slot.order);
  }
  return slot;
}

inline void take_from_buffer(Task* task, Case& clause) {
  Channel& channel = *clause.channel;
  Slot& slot = use_slot(task, channel, 0);
  clause.value = slot.value;
  if (++channel.head == channel.capacity) channel.head = 0;
  if (Waiter* sender = channel.senders.front) {
    slot.value = sender->clause->value;
    const Selection& selection = *sender->selection;
    claim(task, *sender);
    if (!channel.is_outside()) slot.order = selection.order;
  } else {
    --channel.size;
  }
}

/// `clause` has just been found ready. Returns whether that may have enabled something for others.
[[gnu::always_inline]] inline bool carry_out(Task* task, Case& clause) {
  Channel& channel = *clause.channel;
  if (clause.sends) {
    if (channel.closed) [[unlikely]]
      misuse(Text("send on closed ", describe(channel)));
    if (Waiter* receiver = channel.receivers.front) {
      receiver->clause->value = clause.value;
      claim(task, *receiver);
    } else {
      use_slot(task, channel, channel.size++).value = clause.value;
    }
    return true;
  }
  if (channel.size != 0) {
    take_from_buffer(task, clause);
    return true;
  }
  if (Waiter* sender = channel.senders.front) {
    clause.value = sender->clause->value;
    claim(task, *sender);
    return true;
  }
  if (task != nullptr) order_acquire(*task, object_of(&channel).order);
  if (channel.is_timer()) {
    clause.value = take_tick(channel);
    update_timer(channel);
  } else {
    clause.closed = true;
  }
  return false;
}

}  // namespace reweave::engine
