// The part of an epoll set that the kernel cannot keep: the members whose state is a FileModel.
//
// It works as the kernel's does. A member is queued when something happens to it, and is reported if it still
// has events when its turn comes. A level-triggered one is then queued again. An eventfd in the kernel's set
// is readable while any queued member has events, so the set can be polled, nested and waited on like any
// other.
#pragma once

#include <sys/epoll.h>

#include <span>

#include "engine/kernel/fd/descriptors.h"

namespace reweave::engine {

/// Something has happened to a modelled description that concerns `events`. Notify its link afterwards.
void queue_in_epoll_sets(const Description& description, std::uint32_t events);

/// Call when a modelled member has been added or changed.
void queue_member(Interest& interest);

/// Call when a member is removed, or is no longer modelled.
void unqueue_member(Interest& interest);

/// Brings the set's eventfd up to date. Call when a member may have changed.
void refresh_ready_list(Description& set);

/// The kernel has put `count` of the set's events in `events`. Replaces the eventfd's with those that it
/// stands for, and returns the new count.
std::size_t add_modelled_events(Description& set, std::span<epoll_event> events, std::size_t count);

void close_ready_list(Description& set);

/// In a forked child that has its descriptors. Its copy of an eventfd would outlive the parent's in the set.
void close_inherited_ready_lists(const ProcessEntry& parent);

}  // namespace reweave::engine
