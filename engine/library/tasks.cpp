#include "engine/library/tasks.h"

#include <string>
#include <thread>

#include "engine/core/bubble.h"
#include "engine/core/ending.h"
#include "engine/core/hooks.h"
#include "engine/core/lifecycle.h"
#include "engine/core/log.h"
#include "engine/core/observer.h"
#include "engine/core/scheduler.h"
#include "engine/library/boundary.h"
#include "reweave/context.h"
#include "reweave/linearizable.h"
#include "reweave/task.h"

namespace reweave::engine {
namespace {

struct Cleanup {
  detail::Job* job;
  Cleanup* next;
};

struct BodyState {
  Cleanup* cleanups = nullptr;
  detail::Job* context = nullptr;
  SyncClock order;
  bool has_returned = false;
  bool has_wound_down = false;
};
constinit BodyState body;

struct Moments : Object {
  static constexpr ObjectKind kKind = ObjectKind::other;
  std::uint64_t count = 0;
};

void forget_body() { body = {}; }
REWEAVE_HOOK(run_start, forget_body);

Task& task_for(std::string_view call) {
  Task* task = current_task();
  if (task == nullptr) misuse(Text("reweave::", call, " was called outside a bubble"));
  return *task;
}

Task& task_of_body(std::string_view call) {
  Task& task = task_for(call);
  if (bubble.whole_program) misuse(Text("reweave::", call, " is only for the body of reweave::explore"));
  return task;
}

}  // namespace

void start_job(Task* task, std::unique_ptr<detail::Job> job, Code code) {
  if (task == nullptr) {
    std::thread([owned = std::move(job)] { owned->run(); }).detach();
    return;
  }
  const auto entry = [](Task& self) {
    const std::unique_ptr<detail::Job> owned(static_cast<detail::Job*>(self.argument));
    owned->run();
  };
  Task& child = create_task(task, entry, static_cast<const char*>(code) - 1);
  child.argument = job.release();
  child.detached = true;
  perform(*task, {Op::spawn, nullptr, code});
}

void wind_down() {
  Task& root = *current_task();
  body.has_returned = true;
  order_acquire(root, body.order);
  if (const std::unique_ptr<detail::Job> context{std::exchange(body.context, nullptr)}) context->run();
  while (const Cleanup* last = body.cleanups) {
    body.cleanups = last->next;
    order_acquire(root, body.order);
    std::unique_ptr<detail::Job>(last->job)->run();
  }
  body.has_wound_down = true;
  drop_callbacks();
}

}  // namespace reweave::engine

namespace reweave {

bool in_bubble() noexcept { return engine::current_task() != nullptr; }

void wait() { engine::await_settle(engine::task_for("wait"), REWEAVE_CALLER); }

void advance(Duration duration) {
  engine::Task& task = engine::task_for("advance");
  const VirtualTime deadline = engine::deadline_after(duration.value());
  if (deadline > engine::now())
    engine::park(task, {Op::sleep, nullptr, REWEAVE_CALLER}, {.deadline = deadline});
  engine::await_settle(task, REWEAVE_CALLER);
}

void fail(std::string_view message, const Location& where) {
  std::string text = "check failed at ";
  text.append(engine::file_name(where)).append(":").append(std::to_string(where.line));
  if (!message.empty()) text.append(": ").append(message);
  if (in_bubble()) engine::fail(text);
  throw CheckFailed(text);
}

namespace detail {

void start(std::unique_ptr<Job> job) {
  engine::start_job(engine::current_task(), std::move(job), REWEAVE_CALLER);
}

void add_cleanup(std::unique_ptr<Job> job) {
  engine::Task& task = engine::task_of_body("cleanup");
  if (engine::body.has_wound_down) engine::misuse("reweave::cleanup was called after the cleanups had run");
  engine::order_release(task, engine::body.order);
  engine::body.cleanups =
      &engine::make_for_run<engine::Cleanup>(engine::Cleanup{job.release(), engine::body.cleanups});
}

std::uint64_t next_moment() {
  auto& moments = engine::object_at<engine::Moments>(nullptr);
  if (moments.count == 0 && engine::lane().order.detailed) {
    engine::add_note(NoteKind::object_name, "the history of operations", {.object = moments.id});
  }
  engine::perform(engine::task_for("check_linearizable"), {Op::add, &moments, REWEAVE_CALLER});
  return ++moments.count;
}

Job* find_body_context() {
  engine::order_acquire(engine::task_of_body("body_context"), engine::body.order);
  return engine::body.context;
}

bool offer_body_context(std::unique_ptr<Job>& canceller) {
  if (engine::body.has_returned) return false;
  engine::order_release(*engine::current_task(), engine::body.order);
  if (engine::body.context == nullptr) engine::body.context = canceller.release();
  return true;
}

}  // namespace detail
}  // namespace reweave
