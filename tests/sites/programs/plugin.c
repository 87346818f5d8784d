// A stripped library, in whose function two threads can both win.
#include <stdatomic.h>

static atomic_int owner;
atomic_int plugin_winners;

void claim_in_plugin(void) {
  if (owner != 0) return;
  owner = 1;
  ++plugin_winners;
}
