// readers(READERS) under Relacy's full search: one thread stores, and the others each load once.
// relacy_readers SECONDS stops after that long. Prints the executions made, and whether they were all.
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <ostream>

// Last, since it redefines new, delete and assert.
#include <relacy/relacy.hpp>

#ifndef READERS
#define READERS 13
#endif

namespace {

unsigned long executions = 0;
volatile std::sig_atomic_t is_out_of_time = 0;

void report(bool exhausted) {
  std::printf("{\"runs\": %lu, \"exhausted\": %s}\n", executions, exhausted ? "true" : "false");
  static_cast<void>(std::fflush(stdout));
}

struct Readers : rl::test_suite<Readers, READERS + 1> {
  rl::atomic<int> shared;

  void before() {
    if (is_out_of_time != 0) {
      report(false);
      _exit(0);
    }
    ++executions;
    shared($).store(0, rl::mo_relaxed);
  }

  void thread(unsigned index) {
    if (index == 0) {
      shared($).store(42, rl::mo_seq_cst);
    } else {
      shared($).load(rl::mo_seq_cst);
    }
  }
};

}  // namespace

int main(int /*count*/, char** arguments) {
  static_cast<void>(std::signal(SIGALRM, [](int) { is_out_of_time = 1; }));
  alarm(static_cast<unsigned>(std::strtoul(arguments[1], nullptr, 10)));
  std::ostream silent(nullptr);
  rl::test_params parameters;
  parameters.output_stream = parameters.progress_stream = &silent;
  parameters.search_type = rl::sched_full;
  if (!rl::simulate<Readers>(parameters)) return 1;
  report(true);
  return 0;
}
