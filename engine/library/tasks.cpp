#include "engine/library/tasks.h"

#include <string>
#include <thread>

#include "engine/core/ending.h"
#include "engine/core/lifecycle.h"
#include "engine/core/log.h"
#include "engine/core/objects.h"
#include "engine/core/observer.h"
#include "engine/core/scheduler.h"
#include "engine/core/state.h"
#include "engine/library/boundary.h"
#include "engine/library/state.h"

namespace reweave::engine {
namespace {

struct Timestamps : Object {
  static constexpr ObjectKind kKind = ObjectKind::other;
  std::uint64_t count = 0;
};

Task& task_for(std::string_view call) {
  Task* task = current_task();
  if (task == nullptr) misuse(Text("reweave::", call, " was called outside a bubble"));
  return *task;
}

Task& task_of_body(std::string_view call) {
  Task& task = task_for(call);
  if (bubble().whole_program) misuse(Text("reweave::", call, " is only for the body of reweave::explore"));
  return task;
}

}  // namespace

void start_job(Task* task, Job job, Code code) {
  if (task == nullptr) {
    std::thread([owned = std::move(job)] { run_job(owned); }).detach();
    return;
  }
  const auto entry = [](Task& self) { run_job(Job(static_cast<reweave_job*>(self.argument))); };
  Task& child = create_task(task, entry, static_cast<const char*>(code) - 1);
  child.argument = job.release();
  child.detached = true;
  perform(*task, {Op::spawn, nullptr, code});
}

void finish_body() {
  Task& root = *current_task();
  library().has_returned = true;
  order_acquire(root, library().order);
  if (const Job context{std::exchange(library().context, nullptr)}) run_job(context);
  while (const Cleanup* last = library().cleanups) {
    library().cleanups = last->next;
    order_acquire(root, library().order);
    run_job(Job(last->job));
  }
  library().has_run_cleanups = true;
  drop_callbacks();
}

}  // namespace reweave::engine

using namespace reweave;
using namespace reweave::engine;

bool reweave_in_bubble() { return current_task() != nullptr; }

const reweave_error* reweave_spawn(reweave_job* job) try {
  start_job(current_task(), Job(job), REWEAVE_CALLER);
  return nullptr;
} catch (const std::exception& error) {
  return to_c(error);
}

const reweave_error* reweave_wait() try {
  await_settle(task_for("wait"), REWEAVE_CALLER);
  return nullptr;
} catch (const std::exception& error) {
  return to_c(error);
}

const reweave_error* reweave_advance(std::int64_t duration) try {
  Task& task = task_for("advance");
  const VirtualTime deadline = deadline_after(Nanoseconds(duration));
  if (deadline > now()) park(task, {Op::sleep, nullptr, REWEAVE_CALLER}, {.deadline = deadline});
  await_settle(task, REWEAVE_CALLER);
  return nullptr;
} catch (const std::exception& error) {
  return to_c(error);
}

const reweave_error* reweave_fail(reweave_string message, reweave_location where) try {
  std::string text = "check failed at ";
  text.append(file_name(where)).append(":").append(std::to_string(where.line));
  if (message.size != 0) text.append(": ").append(detail::from_c(message));
  if (current_task() != nullptr) engine::fail(text);
  return to_c(CheckFailed(text));
} catch (const std::exception& error) {
  return to_c(error);
}

const reweave_error* reweave_add_cleanup(reweave_job* job) try {
  Job owned(job);
  Task& task = task_of_body("cleanup");
  if (library().has_run_cleanups) misuse("reweave::cleanup was called after the cleanups had run");
  order_release(task, library().order);
  library().cleanups = &make_for_run<Cleanup>(Cleanup{owned.release(), library().cleanups});
  return nullptr;
} catch (const std::exception& error) {
  return to_c(error);
}

const reweave_error* reweave_next_timestamp(std::uint64_t* timestamp) try {
  Task& task = task_for("check_linearizable");
  auto& timestamps = object_at<Timestamps>(nullptr);
  if (timestamps.count == 0 && lane().order.detailed) {
    add_note(NoteKind::object_name, Topic::history_object, {.object = timestamps.id});
  }
  perform(task, {Op::add, &timestamps, REWEAVE_CALLER});
  *timestamp = ++timestamps.count;
  return nullptr;
} catch (const std::exception& error) {
  return to_c(error);
}

const reweave_error* reweave_body_context_find(reweave_job** canceller) try {
  order_acquire(task_of_body("body_context"), library().order);
  *canceller = library().context;
  return nullptr;
} catch (const std::exception& error) {
  return to_c(error);
}

bool reweave_body_context_set(reweave_job* canceller) {
  if (library().has_returned || library().context != nullptr) return false;
  order_release(*current_task(), library().order);
  library().context = canceller;
  return true;
}
