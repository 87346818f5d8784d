#include "engine/library/body.h"

#include <cxxabi.h>

#include <cstdio>
#include <cstdlib>
#include <exception>
#include <string>

#include "engine/core/bubble.h"
#include "engine/core/ending.h"
#include "engine/core/hooks.h"
#include "engine/core/log.h"
#include "engine/library/tasks.h"
#include "engine/worker/batch.h"

namespace reweave::engine {
namespace {

std::string describe_termination() {
  const std::type_info* type = abi::__cxa_current_exception_type();
  if (type == nullptr) return "std::terminate was called, as it is when a joinable std::thread is destroyed";
  const char* readable = abi::__cxa_demangle(type->name(), nullptr, nullptr, nullptr);
  std::string text = std::string("uncaught exception ") + (readable != nullptr ? readable : type->name());
  try {
    throw;
  } catch (const std::exception& error) {
    return text + ": " + error.what();
  } catch (...) {
    return text;
  }
}

/// Makes the exception the failure's message, which would otherwise be just SIGABRT.
void on_terminate() {
  if (current_task() == nullptr) __gnu_cxx::__verbose_terminate_handler();
  fail(describe_termination());
}

/// An exception must not unwind into the worker's copy of the caller.
void set_up(void* argument) noexcept {
  const auto& subject = *static_cast<Subject*>(argument);
  if (subject.prepare_framework != nullptr) {
    subject.prepare_framework();
  } else if (subject.test->break_on_failure != nullptr) {
    // Without <reweave/gtest.h>, a failed EXPECT_* would be lost with the worker, and the run would pass.
    *subject.test->break_on_failure = true;
  }
  if (std::get_terminate() == __gnu_cxx::__verbose_terminate_handler) std::set_terminate(on_terminate);
  if (subject.isolated) retire_worker_after(1);
  reset_run_memory();  // A crash in the set-up lists a stack, and the engine's tables need an epoch for that.
  if (*subject.setup) (*subject.setup)();
}

void run(Task& root) {
  static_cast<Subject*>(root.argument)->test->body();
  wind_down();
}

void advise_on_outside_threads() {
  if (!has_outside_threads || lane().outcome.ending != Ending::deadlock) return;
  add_note(NoteKind::advice,
           "A thread outside the bubble cannot wake a task through a condition variable, a future or a "
           "semaphore. If one was meant to, use a reweave::Chan that is made outside.");
}
REWEAVE_HOOK(run_end, advise_on_outside_threads);

Body body_of(Subject& subject) { return {set_up, run, &subject}; }

}  // namespace

void become_factory(int control, Subject subject) { serve_body(control, body_of(subject)); }

void run_directly(const std::string& lane_path, Subject subject) {
  run_body_directly(lane_path.c_str(), body_of(subject));
}

}  // namespace reweave::engine

namespace reweave::detail {

void fail_run(std::string_view message) {
  if (engine::current_task() != nullptr) engine::fail(message);
  // The trace belongs to the bubble's thread, which may be writing it just now.
  std::fprintf(stderr, "%.*s\n", static_cast<int>(message.size()), message.data());
  std::abort();
}

void remark(std::string_view text) {
  if (engine::current_task() != nullptr) engine::add_note(NoteKind::remark, text);
}

}  // namespace reweave::detail
