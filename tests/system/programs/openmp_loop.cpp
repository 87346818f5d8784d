// OpenMP, whose runtime makes its futex calls with bare instructions. With an argument, two locks deadlock.
#include <omp.h>

#include <array>
#include <cassert>
#include <cstdio>

namespace {

void take_both() {
  std::array<omp_lock_t, 2> locks{};
  for (omp_lock_t& lock : locks) omp_init_lock(&lock);
#pragma omp parallel num_threads(2)
  {
    omp_set_lock(&locks[omp_get_thread_num()]);
#pragma omp barrier
    omp_set_lock(&locks[1 - omp_get_thread_num()]);
  }
}

}  // namespace

int main(int count, char** /*arguments*/) {
  if (count > 1) take_both();
  long sum = 0;
  int entered = 0;
#pragma omp parallel for reduction(+ : sum) schedule(dynamic, 10) num_threads(4)
  for (int number = 1; number <= 1000; ++number) sum += number;
#pragma omp parallel
  {
#pragma omp critical
    ++entered;
#pragma omp barrier
#pragma omp single
    for (int number = 0; number < 8; ++number) {
#pragma omp task shared(sum)
      {
#pragma omp atomic
        ++sum;
      }
    }
  }
  assert(sum == 500'508 && entered == omp_get_max_threads());
  std::printf("%d threads\n", entered);
}
