#include "engine/memory/weak_memory.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <limits>
#include <span>

#include "engine/core/scheduler.h"
#include "engine/core/state.h"

namespace reweave::engine::memory {
namespace {

/// A store reaches every processor in far less. It is also the least that Linux lets a thread sleep by
/// default.
constexpr Nanoseconds kLongestDelay = std::chrono::microseconds(50);

/// An atomic keeps at least this many stores before its latest, and at most twice as many.
constexpr std::uint8_t kOlderStores = 8;

/// A task whose last fence lies further back is treated as if it had made a later one.
constexpr FenceNumber kKeptFences = 16;

}  // namespace

/// For each of the last seq_cst fences, all that came before it or before an earlier one.
struct FenceClocks {
  std::array<VectorClock, kKeptFences> clocks;
};

namespace {

VectorClock& clock_of_fence(FenceNumber fence) {
  return (*detector_state().fence_clocks).clocks[fence % kKeptFences];
}

/// What one access must see.
class View {
 public:
  View(const TaskState& self, bool is_seq_cst)
      : clock_(self.clock), last_fence_(is_seq_cst ? detector_state().fences + 1 : clock_[kFenceSlot]) {
    const FenceNumber fences = detector_state().fences;
    visible_through_ = std::max(clock_[kStoreSlot], detector_state().visible_to_all);
    if (fences == 0 || last_fence_ == 0) return;
    const FenceNumber oldest_kept = fences - std::min(fences, kKeptFences) + 1;
    fenced_ = &clock_of_fence(std::clamp(last_fence_, oldest_kept, fences));
    visible_through_ = std::max(visible_through_, (*fenced_)[kStoreSlot]);
  }

  [[nodiscard]] bool includes(const Store& store) const {
    if (store.number <= visible_through_ || now() - store.time >= kLongestDelay) return true;
    if (store.next_fence != 0 && store.next_fence <= last_fence_) return true;
    return std::ranges::any_of(std::span(store.marks).first(store.mark_count), [this](Epoch mark) {
      const Slot slot = owner_of(mark).slot;
      return mark <= clock_[slot] || (fenced_ != nullptr && mark <= (*fenced_)[slot]);
    });
  }

 private:
  const VectorClock& clock_;
  FenceNumber last_fence_;
  StoreNumber visible_through_ = 0;
  const VectorClock* fenced_ = nullptr;
};

bool may_follow(const Intent& intent, const Store& store, const Store& next) {
  const bool writes = intent.kind == Intent::Kind::compare_exchange ? store.value == intent.expected
                                                                    : intent.kind != Intent::Kind::load;
  return !writes || !next.is_update;
}

void forget_before(Location& location, Store& kept) {
  for (Store* store = std::exchange(kept.older, nullptr); store != nullptr; --location.older_stores) {
    store->released.clear();
    pool().give_back(std::exchange(store, store->older));
  }
}

void drop_oldest_stores(Location& location) {
  Store* last_kept = &location.latest;
  for (std::uint8_t kept = 0; kept < kOlderStores; ++kept) last_kept = last_kept->older;
  forget_before(location, *last_kept);
}

void describe_as_new(Store& store, Value value) {
  StoreNumber& stores = detector_state().stores;
  // The largest number is shared by all later stores, which then count as seen that much sooner.
  stores += stores != std::numeric_limits<StoreNumber>::max() ? 1 : 0;
  store.value = value;
  store.time = now();
  store.rank = store.number = stores;
  store.next_fence = 0;
  store.mark_count = 0;
}

}  // namespace

Store* choose_older_store(TaskState& self, Location& location, const Intent& intent) {
  const View view(self, intent.is_seq_cst);
  std::array<Store*, 2 * kOlderStores + 2> candidates;
  candidates[0] = nullptr;
  std::uint32_t count = 1;
  for (const Store* next = &location.latest;
       next->older != nullptr && count < candidates.size() && !view.includes(*next); next = next->older) {
    if (may_follow(intent, *next->older, *next)) candidates[count++] = next->older;
  }
  if (count == 1) return nullptr;
  const ChoiceKind kind =
      intent.kind == Intent::Kind::store ? ChoiceKind::early_store : ChoiceKind::stale_read;
  return candidates[choose(*self.task, kind, count)];
}

void mark_seen(TaskState& self, Location& location, Store& store, MemoryOrder order) {
  if (store.older == nullptr) return;  // No floor is lower.
  if (order.is_seq_cst() && store.next_fence == 0) store.next_fence = detector_state().fences + 1;
  for (const Epoch mark : std::span(store.marks).first(store.mark_count)) {
    if (self.knows(mark)) return;
  }
  if (store.mark_count == store.marks.size()) return forget_before(location, store);
  store.marks[store.mark_count++] = self.epoch;
}

Store& add_store(TaskState& self, Location& location, Store& previous, Value value) {
  Store& latest = location.latest;
  if (!detector_state().has_weak_memory) {
    latest.value = value;
    return latest;
  }
  Store* added = &latest;
  if (&previous != &latest) {
    Store* next = &latest;
    while (next->older != &previous) next = next->older;
    added = next->older =
        new (pool().take<Store>()) Store{.sequence_owner = previous.sequence_owner, .older = &previous};
    added->released.join(previous.released);
    describe_as_new(*added, value);
    added->rank = (previous.rank + next->rank) / 2;
    ++location.older_stores;
  } else if (bubble().unfinished == 1) {
    forget_older_stores(location);
    describe_as_new(latest, value);
  } else {
    Store& kept = *new (pool().take<Store>()) Store(latest);
    latest.released = {};
    latest.released.join(kept.released);
    latest.older = &kept;
    describe_as_new(latest, value);
    if (++location.older_stores >= 2 * kOlderStores) drop_oldest_stores(location);
  }
  added->writer = self.task->id;
  return *added;
}

void restart_history(Location& location, Value value) {
  forget_older_stores(location);
  describe_as_new(location.latest, value);
  location.latest.writer = TaskId::none;
}

void forget_older_stores(Location& location) { forget_before(location, location.latest); }

void pass_seq_cst_fence(TaskState& self) {
  if (!detector_state().has_weak_memory) return;
  const FenceNumber fence = ++detector_state().fences;
  VectorClock& before = clock_of_fence(fence);
  before.join(clock_of_fence(fence - 1));
  before.join(self.clock);
  self.clock.raise(kFenceSlot, fence);
  self.tick();
}

}  // namespace reweave::engine::memory
