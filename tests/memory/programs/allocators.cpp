// Linked with each of three allocators in turn.
#include <cstddef>
#include <cstdlib>

#include "tests/memory/programs/scenario.h"

// Only one allocator's pair is there. The functions of jemalloc take flags, which the others ignore.
extern "C" {
[[gnu::weak]] void* tc_malloc(std::size_t size, int flags);
[[gnu::weak]] void tc_free(void* block, int flags);
[[gnu::weak]] void* mi_malloc(std::size_t size, int flags);
[[gnu::weak]] void mi_free(void* block, int flags);
[[gnu::weak]] void* mallocx(std::size_t size, int flags);
[[gnu::weak]] void dallocx(void* block, int flags);
}

namespace {

struct alignas(64) Aligned {
  int value = 0;
};

int shared = 0;

void* own_malloc(std::size_t size) {
  return (tc_malloc != nullptr ? tc_malloc : mi_malloc != nullptr ? mi_malloc : mallocx)(size, 0);
}

void own_free(void* block) {
  (tc_free != nullptr ? tc_free : mi_free != nullptr ? mi_free : dallocx)(block, 0);
}

/// Allocates and frees in every way, and more than the quarantine holds.
void churn() {
  for (int round = 0; round < 40; ++round) {
    int* numbers = opaque(new int[40'000]);
    numbers[1] = round;
    delete[] opaque(numbers);
    delete opaque(new Aligned);
    auto* own = static_cast<int*>(own_malloc(256));
    *opaque(own) = round;
    own_free(own);
    auto* grown = static_cast<int*>(std::realloc(opaque(std::malloc(8)), 20'000));
    *opaque(grown) = round;
    std::free(grown);
  }
}

void separate_blocks() { in_parallel(churn, churn); }

template <class Free>
void use_after(int* block, Free free) {
  std::thread([=] { free(block); }).join();
  opaque(*opaque(block));
}

void after_delete() {
  use_after(new int[64](), [](int* block) { delete[] block; });
}

void after_own_free() {
  use_after(static_cast<int*>(own_malloc(256)), [](int* block) { own_free(block); });
}

/// Both tasks take the allocator's locks between the two accesses.
void race_beside_allocator() {
  std::thread writer([] {
    *opaque(&shared) = 1;
    churn();
  });
  std::this_thread::sleep_for(std::chrono::seconds(5));
  churn();
  opaque(*opaque(&shared));
  writer.join();
}

}  // namespace

int main(int count, char** arguments) {
  return run_scenario(count, arguments,
                      {SCENARIO(separate_blocks), SCENARIO(after_delete), SCENARIO(after_own_free),
                       SCENARIO(race_beside_allocator)});
}
