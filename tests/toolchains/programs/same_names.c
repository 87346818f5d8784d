// Exports symbols of the libraries that the engine uses, as a program with other versions of them would. The
// engine must use none of these, and load none of those libraries. Its threads lose an update, which only a
// working engine finds.
#define _GNU_SOURCE
#include <link.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#define TAKEN(name, symbol)        \
  void name(void) __asm__(symbol); \
  void name(void) { abort(); }

TAKEN(start_decoder, "ZydisDecoderInit")
TAKEN(decode, "ZydisDecoderDecodeInstruction")
TAKEN(used_within_zydis, "ZydisDecoderTreeGetChildNode")
TAKEN(resume_fiber, "_ZN5boost6fibers7context6resumeEv")
TAKEN(switch_context, "jump_fcontext")
TAKEN(allocate, "_Znwm")
TAKEN(walk_stack, "_Unwind_Backtrace")

static int count;

static void* add(void* unused) {
  __atomic_exchange_n(&count, __atomic_fetch_add(&count, 0, __ATOMIC_SEQ_CST) + 1, __ATOMIC_SEQ_CST);
  return unused;
}

static int is_unwanted(struct dl_phdr_info* module, size_t size, void* data) {
  const char* const names[] = {"/libstdc++", "/libgcc_s", "/libatomic", "/libboost", "/libZy"};
  for (size_t index = 0; index < sizeof names / sizeof *names; ++index) {
    if (strstr(module->dlpi_name, names[index]) != NULL) return 1;
  }
  return 0;
}

int main(void) {
  if (dl_iterate_phdr(is_unwanted, NULL) != 0) return 4;
  pthread_t thread;
  pthread_create(&thread, NULL, add, NULL);
  add(NULL);
  pthread_join(thread, NULL);
  return count == 2 ? 0 : 3;
}
