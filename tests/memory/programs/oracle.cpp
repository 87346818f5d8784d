// Makes up a concurrent program as it runs, and judges each plain access by brute force: it keeps every
// event, draws the edges that the C++ standard defines, and compares the access with all earlier ones. It
// shares no method with the detector, and has no hooks, so the detector does not see it. Only one task runs
// at a time.
//
//   oracle safe   leaves out each access that would race. The detector must stay silent.
//   oracle racy   makes one of them. The detector must end the run there.
#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <array>
#include <bitset>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <string_view>
#include <vector>

#include "oracle_operations.h"

namespace {

constexpr std::size_t kMaxEvents = 1024;
constexpr std::size_t kEvents = 300;
constexpr std::size_t kBytes = 40;
constexpr int kMaxDepth = 2;

enum class Kind { other, plain, atomic, fence, unlock, read_unlock };

struct Event {
  Kind kind = Kind::other;
  int thread = 0;
  std::size_t object = 0;  ///< For a plain access, its first byte.
  std::size_t size = 0;
  bool reads = false;
  bool writes = false;
  int order = __ATOMIC_RELAXED;
  std::bitset<kMaxEvents> past;  ///< The events that happen before it.
  std::bitset<kMaxEvents>
      relayed{};  ///< What its thread's release updates have read from, as the manual defines.

  [[nodiscard]] bool acquires() const { return order != __ATOMIC_RELAXED && order != __ATOMIC_RELEASE; }
  [[nodiscard]] bool releases() const { return order >= __ATOMIC_RELEASE; }
};

bool wants_race = false;
std::uint64_t dice = 1;

/// Each task stirs in its own number, so every schedule gives another program.
std::size_t roll(int thread, std::size_t sides) {
  dice = (dice + static_cast<std::uint64_t>(thread) + 1) * 0x9e3779b97f4a7c15ULL;
  dice ^= dice >> 31;
  return (dice >> 8) % sides;
}

struct World {
  std::vector<Event> events;
  int threads = 0;
  std::size_t race_from = kMaxEvents;
  std::size_t palette = 0;  ///< A bit for each kind of synchronisation that this program uses.
  alignas(16) std::array<char, kBytes> bytes{};
  std::array<int, 2> words{};
  pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
  pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

  void add_edge(std::size_t from, Event& to) const {
    to.past |= events[from].past;
    to.past.set(from);
  }

  /// The atomic writes whose release sequences have the value that the event at `reader` read. A sequence
  /// goes on through updates and, as before C++20, through stores by the last thread that released into it.
  [[nodiscard]] std::vector<std::size_t> heads_for(std::size_t reader, std::size_t word) const {
    std::vector<std::size_t> heads;
    int releaser = -1;
    for (std::size_t at = 0; at < reader; ++at) {
      const Event& write = events[at];
      if (write.kind != Kind::atomic || write.object != word || !write.writes) continue;
      if (!write.reads && (write.releases() || write.thread != releaser)) {
        heads.clear();
        releaser = -1;
      }
      if (write.releases()) releaser = write.thread;
      heads.push_back(at);
    }
    return heads;
  }

  /// [atomics.order] and [atomics.fences]: a release write, or a release fence before a write, synchronises
  /// with `acquirer`, which is the read or a fence after it.
  void synchronise(std::size_t reader, std::size_t word, Event& acquirer) const {
    for (const std::size_t head : heads_for(reader, word)) {
      if (events[head].releases()) {
        add_edge(head, acquirer);
        acquirer.past |= events[head].relayed;
      }
      for (std::size_t at = 0; at < head; ++at) {
        const Event& fence = events[at];
        if (fence.kind == Kind::fence && fence.releases() && fence.thread == events[head].thread) {
          add_edge(at, acquirer);
        }
      }
    }
  }

  [[nodiscard]] bool races(const Event& access) const {
    for (std::size_t at = 0; at < events.size(); ++at) {
      const Event& other = events[at];
      const bool overlaps =
          other.object < access.object + access.size && access.object < other.object + other.size;
      if (other.kind == Kind::plain && overlaps && (other.writes || access.writes) && !access.past[at])
        return true;
    }
    return false;
  }
};

class Thread {
 public:
  explicit Thread(World& world) : world_(&world), number_(world.threads++) {
    world.events.push_back({.thread = number_});
    last_ = world.events.size() - 1;
  }

  void run(int depth, std::size_t operations) {
    std::vector<std::unique_ptr<Child>> children;
    for (; operations != 0 && world_->events.size() < kEvents; --operations) {
      if (depth < kMaxDepth && children.size() < 3 && roll(depth == 0 ? 3 : 30) == 0) {
        children.push_back(spawn(depth + 1));
      } else if (!children.empty() && roll(40) == 0) {
        join(*children.back());
        children.pop_back();
      } else {
        operate();
      }
    }
    for (const auto& child : children) join(*child);
  }

 private:
  struct Child {
    std::unique_ptr<Thread> thread;
    int depth;
    pthread_t handle{};
  };

  [[nodiscard]] std::size_t roll(std::size_t sides) const { return ::roll(number_, sides); }

  template <class T>
  [[nodiscard]] T pick(std::initializer_list<T> choices) const {
    return choices.begin()[roll(choices.size())];
  }

  [[nodiscard]] Event next(Event event) const {
    event.thread = number_;
    world_->add_edge(last_, event);
    return event;
  }

  void log(const Event& event) {
    last_ = world_->events.size();
    world_->events.push_back(event);
  }

  std::unique_ptr<Child> spawn(int depth) {
    auto child = std::make_unique<Child>(Child{std::make_unique<Thread>(*world_), depth});
    world_->add_edge(last_, world_->events.back());
    const auto body = [](void* data) -> void* {
      const Child& own = *static_cast<Child*>(data);
      own.thread->run(own.depth, 1 + own.thread->roll(80));
      return nullptr;
    };
    pthread_create(&child->handle, nullptr, body, child.get());
    return child;
  }

  void join(const Child& child) {
    pthread_join(child.handle, nullptr);
    Event joined = next({});
    world_->add_edge(child.thread->last_, joined);
    log(joined);
  }

  void operate() {
    const std::size_t kind = roll(10);
    if (kind > 6 || (world_->palette >> kind) % 2 == 0) return touch();
    if (kind == 5) return with_mutex();
    if (kind == 6) return with_rwlock();
    if (kind == 4) return make_fence();
    make_atomic(kind);
  }

  void touch() {
    const auto size = pick<std::size_t>({1, 1, 2, 4, 4, 8, 8, 16, 3, 27});
    std::size_t first = roll(kBytes - size + 1);
    if (roll(4) != 0) first -= first % size;
    const Event event = next({.kind = Kind::plain, .object = first, .size = size, .writes = roll(3) == 0});
    const bool races = world_->races(event);
    if (races && world_->events.size() < world_->race_from) return;
    access(&world_->bytes[first], size, event.writes);
    if (races) std::abort();
    log(event);
  }

  void make_atomic(std::size_t kind) {
    const std::size_t index = roll(world_->words.size());
    int* word = &world_->words[index];
    Event event{.kind = Kind::atomic, .object = index, .reads = kind != 1, .writes = kind != 0};
    if (kind == 0) {
      load(word, event.order = pick({__ATOMIC_RELAXED, __ATOMIC_ACQUIRE, __ATOMIC_SEQ_CST}));
    } else if (kind == 1) {
      store(word, 0, event.order = pick({__ATOMIC_RELAXED, __ATOMIC_RELEASE, __ATOMIC_SEQ_CST}));
    } else if (kind == 2) {
      add(word, event.order = any_order());
    } else {
      const int failure_order = pick({__ATOMIC_RELAXED, __ATOMIC_ACQUIRE});
      event.order = failure_order == __ATOMIC_ACQUIRE ? __ATOMIC_ACQ_REL : any_order();
      event.writes = swap_if(word, *word + pick({0, 1}), 1, event.order, failure_order);
      if (!event.writes) event.order = failure_order;
    }
    event = next(event);
    if (event.reads && event.acquires()) world_->synchronise(world_->events.size(), index, event);
    if (event.reads && event.order == __ATOMIC_RELEASE)
      world_->synchronise(world_->events.size(), index, relay_);
    event.relayed = relay_.past;
    log(event);
  }

  [[nodiscard]] int any_order() const {
    return pick({__ATOMIC_RELAXED, __ATOMIC_ACQUIRE, __ATOMIC_RELEASE, __ATOMIC_ACQ_REL, __ATOMIC_SEQ_CST});
  }

  void make_fence() {
    const int order = any_order();
    fence(order);
    Event event = next({.kind = Kind::fence, .order = order});
    for (std::size_t at = 0; at < world_->events.size() && event.acquires(); ++at) {
      const Event& read = world_->events[at];
      if (read.kind == Kind::atomic && read.reads && read.thread == number_) {
        world_->synchronise(at, read.object, event);
      }
    }
    log(event);
  }

  /// The unlock is logged first, since another task may run just after it.
  void critical_section(std::size_t lock, bool shared) {
    Event locked = next({});
    for (std::size_t at = 0; at < world_->events.size(); ++at) {
      const Event& other = world_->events[at];
      const bool orders = other.kind == Kind::unlock || (other.kind == Kind::read_unlock && !shared);
      if (orders && other.object == lock) world_->add_edge(at, locked);
    }
    log(locked);
    touch();
    log(next({.kind = shared ? Kind::read_unlock : Kind::unlock, .object = lock}));
  }

  void with_mutex() {
    pthread_mutex_lock(&world_->mutex);
    critical_section(0, false);
    pthread_mutex_unlock(&world_->mutex);
  }

  void with_rwlock() {
    const bool shared = roll(3) != 0;
    (shared ? pthread_rwlock_rdlock : pthread_rwlock_wrlock)(&world_->rwlock);
    critical_section(1, shared);
    pthread_rwlock_unlock(&world_->rwlock);
  }

  World* world_;
  int number_;
  std::size_t last_;
  Event relay_;  ///< Stands in as the acquirer for this thread's release updates.
};

void* stir(void* thread) {
  for (int round = 0; round < 10; ++round) {
    roll(thread != nullptr ? 1 : 0, 1);
    sched_yield();
  }
  return nullptr;
}

}  // namespace

int main(int count, char** arguments) {
  wants_race = count > 1 && std::string_view(arguments[1]) == "racy";
  pthread_t other{};
  pthread_create(&other, nullptr, stir, &other);
  stir(nullptr);
  pthread_join(other, nullptr);
  for (int program = 0; program < 10; ++program) {
    const auto world = std::make_unique<World>();
    world->palette = roll(0, 128) | roll(0, 16);
    if (wants_race) world->race_from = roll(0, kEvents);
    Thread(*world).run(0, kEvents);
  }
}
