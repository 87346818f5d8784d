// A library that notes its CPU as it is loaded, as an allocator with an arena for each CPU does.
#define _GNU_SOURCE
#include <sched.h>

static int noted;

__attribute__((constructor)) static void note_cpu(void) { noted = sched_getcpu(); }

int first_cpu(void) { return noted; }
