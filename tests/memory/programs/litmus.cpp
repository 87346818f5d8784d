// litmus SEED TESTS RUNS: explores random litmus tests, and compares their outcomes with litmus_model.h.
//
// It is a plain build that calls the hooks itself, since only so can the memory orders be chosen at run time.
#include <reweave/reweave.h>
#include <sys/mman.h>

#include <cstdio>
#include <new>
#include <random>
#include <span>
#include <string>

#include "tests/memory/programs/litmus_model.h"

extern "C" {
void __tsan_init();
int __tsan_atomic32_load(const int* address, int order);
void __tsan_atomic32_store(int* address, int value, int order);
int __tsan_atomic32_exchange(int* address, int value, int order);
int __tsan_atomic32_compare_exchange_val(int* address, int expected, int desired, int order,
                                         int failure_order);
void __tsan_atomic_thread_fence(int order);
}

namespace {

using litmus::Kind;
using litmus::Operation;
using litmus::Outcome;
using litmus::Test;

constexpr int kMostThreads = 4;

/// The runs are made in another process, which shares this.
struct Outcomes {
  std::size_t size = 0;
  std::array<Outcome, 1 << 12> items;

  [[nodiscard]] std::span<const Outcome> seen() const { return std::span(items).first(size); }
  void add(const Outcome& outcome) {
    if (std::ranges::find(seen(), outcome) == seen().end()) items.at(size++) = outcome;
  }
};

Test random_test(std::mt19937& random) {
  constexpr std::array kKinds{Kind::load,  Kind::load,  Kind::load,     Kind::store,           Kind::store,
                              Kind::store, Kind::fence, Kind::exchange, Kind::compare_exchange};
  const auto below = [&random](std::size_t limit) { return static_cast<int>(random() % limit); };
  const int threads = 2 + below(kMostThreads - 1);
  // Orders that differ freely would seldom be strong enough all round a cycle to forbid it.
  const int strength = below(4);
  Test test(4 + below(5));
  for (Operation& operation : test) {
    operation = {below(threads), kKinds[below(kKinds.size())], below(litmus::kLocations)};
    operation.expected = below(2) * below(test.size() + 1);
    const int level = std::min(strength + below(2), below(8) == 0 ? below(3) : 2);
    const int middle = operation.kind == Kind::load    ? __ATOMIC_ACQUIRE
                       : operation.kind == Kind::store ? __ATOMIC_RELEASE
                                                       : __ATOMIC_ACQUIRE + below(3);
    operation.order = std::array{__ATOMIC_RELAXED, middle, __ATOMIC_SEQ_CST}[level];
    if (operation.kind == Kind::fence && below(2) == 0) operation.order = __ATOMIC_SEQ_CST;
  }
  return test;
}

/// Whether its memory orders can matter.
bool is_interesting(Test test) {
  for (Operation& operation : test) operation.order = __ATOMIC_RELAXED;
  const litmus::Model model(test);
  return model.allowed != model.sequentially_consistent;
}

int perform(const Operation& operation, int* address, int value) {
  switch (operation.kind) {
    case Kind::load:
      return __tsan_atomic32_load(address, operation.order);
    case Kind::store:
      __tsan_atomic32_store(address, value, operation.order);
      return 0;
    case Kind::exchange:
      return __tsan_atomic32_exchange(address, value, operation.order);
    case Kind::compare_exchange:
      return __tsan_atomic32_compare_exchange_val(address, operation.expected, value, operation.order,
                                                  __ATOMIC_RELAXED);
    case Kind::fence:
      __tsan_atomic_thread_fence(operation.order);
  }
  return 0;
}

Outcome run_once(const Test& test) {
  std::array<int, litmus::kLocations> memory{};
  Outcome outcome{};
  for (int thread = 0; thread < kMostThreads; ++thread) {
    if (std::ranges::find(test, thread, &Operation::thread) == test.end()) continue;
    reweave::spawn([&, thread] {
      for (std::size_t at = 0; at < test.size(); ++at) {
        if (test[at].thread == thread)
          outcome[at] = perform(test[at], &memory[test[at].location], static_cast<int>(at) + 1);
      }
    });
  }
  reweave::wait();
  std::ranges::copy(memory, outcome.begin() + litmus::kMostOperations);
  return outcome;
}

void print_forbidden(const Test& test, const Outcome& outcome) {
  std::puts("forbidden outcome (thread, kind, location, order, expected: value read):");
  for (std::size_t at = 0; at < test.size(); ++at) {
    const auto& [thread, kind, location, order, expected] = test[at];
    std::printf("  %d %d %d %d %d: %d\n", thread, static_cast<int>(kind), location, order, expected,
                outcome[at]);
  }
  std::printf("  last values: %d %d\n", outcome[litmus::kMostOperations], outcome.back());
}

}  // namespace

int main(int count, char** arguments) {
  if (count != 4) return 2;
  __tsan_init();
  std::mt19937 random(std::stoul(arguments[1]));
  auto& outcomes = *new (
      mmap(nullptr, sizeof(Outcomes), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0)) Outcomes;
  int forbidden = 0;
  std::size_t weak = 0;
  std::size_t weak_reached = 0;
  for (int left = std::stoi(arguments[2]); left > 0;) {
    const Test test = random_test(random);
    if (!is_interesting(test)) continue;
    --left;
    outcomes.size = 0;
    const reweave::Result result =
        reweave::explore([&] { outcomes.add(run_once(test)); },
                         {.runs = std::stoul(arguments[3]), .seed = random(), .history = false});
    if (result.verdict != reweave::Verdict::pass) return std::puts(result.report.c_str()), 1;
    const litmus::Model model(test);
    weak += model.allowed.size() - model.sequentially_consistent.size();
    for (const Outcome& outcome : outcomes.seen()) {
      if (model.allowed.contains(outcome)) {
        weak_reached += model.sequentially_consistent.contains(outcome) ? 0 : 1;
      } else {
        print_forbidden(test, outcome);
        ++forbidden;
      }
    }
  }
  std::printf("%d forbidden, %zu weak outcomes reached of %zu\n", forbidden, weak_reached, weak);
  return forbidden != 0 ? 1 : 0;
}
