#include "engine/library/body.h"

#include <cstdio>
#include <cstdlib>
#include <string>

#include "engine/core/ending.h"
#include "engine/core/log.h"
#include "engine/core/output_marks.h"
#include "engine/core/state.h"
#include "engine/library/tasks.h"
#include "engine/protocol/assertion_line.h"
#include "engine/worker/batch.h"
#include "reweave/detail/base.h"

namespace reweave::engine {
namespace {

void set_up(void* argument) {
  const auto& test_call = *static_cast<TestCall*>(argument);
  if (test_call.prepare_framework != nullptr) {
    test_call.prepare_framework();
  } else if (test_call.test->break_on_failure != nullptr) {
    // Without <reweave/gtest.h>, a failed EXPECT_* would be lost with the worker, and the run would pass.
    *test_call.test->break_on_failure = true;
  }
  if (test_call.isolated) retire_worker_after(1);
  reset_run_memory();  // A crash in the set-up lists a stack, and the engine's tables need an epoch for that.
  test_call.test->set_up(test_call.test->self);
}

/// An assertion that does not throw only prints, and counts its failure in the worker's memory.
void fail_if_assertion_printed() {
  std::string_view output = output_of_run();
  if (output.empty()) [[likely]]
    return;
  for (AssertionMatcher matcher; !output.empty();) {
    if (matcher.match(matcher.plain(take_line(output)))) fail(Topic::printed_assertion);
  }
}

void run(Task& root) {
  const auto& test_call = *static_cast<TestCall*>(root.argument);
  test_call.test->body(test_call.test->self);
  finish_body();
  if (test_call.prepare_framework == nullptr) fail_if_assertion_printed();
}

Body body_of(TestCall& test_call) { return {set_up, run, &test_call}; }

}  // namespace

void become_factory(int control, TestCall test_call) { serve_body(control, body_of(test_call)); }

void run_directly(const std::string& lane_path, TestCall test_call) {
  run_body_directly(lane_path.c_str(), body_of(test_call));
}

}  // namespace reweave::engine

using namespace reweave;
using namespace reweave::engine;

void reweave_fail_run(reweave_string message) {
  if (current_task() != nullptr) engine::fail(detail::from_c(message));
  // The trace belongs to the bubble's thread, which may be writing it just now.
  std::fprintf(stderr, "%.*s\n", static_cast<int>(message.size), message.data);
  std::abort();
}

void reweave_remark(reweave_string text) {
  if (current_task() != nullptr) add_note(NoteKind::remark, detail::from_c(text));
}
