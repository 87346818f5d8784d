// A correct use of LLVM's OpenMP runtime, whose locks and barriers are its own atomics and waiting loops.
#include <assert.h>

int main(void) {
  long sum = 0;
  int entered = 0;
#pragma omp parallel for reduction(+ : sum) num_threads(3) schedule(dynamic, 2)
  for (int index = 0; index < 12; ++index) {
    sum += index;
#pragma omp critical
    ++entered;
  }
  assert(sum == 66 && entered == 12);
}
