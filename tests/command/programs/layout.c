// Takes a number of steps that depends on where things are, as a table hashed by address would, and fails.
#include <stdint.h>
#include <stdlib.h>

#include "two_threads.h"

int first_cpu(void);

int main(int count, char** words) {
  void* const block = malloc(1);
  const uintptr_t places[] = {(uintptr_t)block, (uintptr_t)words[count - 1], (uintptr_t)&count,
                              (uintptr_t)first_cpu()};
  free(block);
  for (size_t index = 0; index < sizeof places / sizeof *places; ++index) {
    for (uintptr_t turns = places[index] % 13; turns != 0; --turns) add_twice(add_safely);
  }
  return add_twice(add_safely) != 0;
}
