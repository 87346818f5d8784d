#include "engine/core/lifecycle.h"
#include "engine/core/log.h"
#include "engine/core/observer.h"
#include "engine/core/outside.h"
#include "engine/core/scheduler.h"
#include "engine/core/spin.h"
#include "engine/core/state.h"
#include "engine/library/boundary.h"
#include "engine/library/tasks.h"

namespace reweave::engine {
namespace {

struct GroupObject : Object {
  static constexpr ObjectKind kKind = ObjectKind::wait_group;
  Gate empty;
};

Text describe_group(const reweave_wait_group& group) { return describe("wait group", {}, group.made); }

/// A task's wait for real threads to bring the count down.
class RaisedOutside final : public Outside {
 public:
  explicit RaisedOutside(const reweave_wait_group& group) : group_(&group), rounds_(group.rounds) {}

  bool ready() override {
    const BoundaryLock lock;
    return group_->count == 0 || group_->rounds != rounds_;
  }

  void explain(const Task& task) override {
    add_note(NoteKind::waiting, Message(Topic::raised_outside).with(name_of_made("wait group", group_->made)),
             {task.id, task.pending.object->id});
    add_note(NoteKind::advice, Topic::add_inside);
  }

 private:
  const reweave_wait_group* group_;
  std::uint32_t rounds_;
};

[[gnu::noinline]] void make_group_object(reweave_wait_group& group) {
  auto& object = make_object<GroupObject>(&group);
  if (lane().order.detailed)
    add_note(NoteKind::object_name, name_of_made("wait group", group.made), {.object = object.id});
  group.object = &object;
}

GroupObject& object_of_group(reweave_wait_group& group) {
  if (std::exchange(group.object_run, run_epoch) != run_epoch) make_group_object(group);
  return *static_cast<GroupObject*>(group.object);
}

/// Returns the new count. Once that is zero, a waiter may destroy the group at any time.
[[gnu::always_inline]] inline std::int64_t change_count(reweave_wait_group& group, const Task* task,
                                                        std::int64_t change) {
  const BoundaryLock lock(task == nullptr || worker.has_outside_threads);
  const Home home = home_of(task);
  if (group.count != 0 && Home{group.home} != home) {
    misuse(Text(describe_group(group), " was changed from both inside and outside a bubble, ",
                "or from two runs, while its count was above zero"));
  }
  if (change < -group.count) misuse(Text("the count of ", describe_group(group), " went below zero"));
  group.home = raw(home);
  group.count += change;
  if (group.count == 0 && (task == nullptr || worker.has_outside_threads)) wake_threads(group.rounds);
  return group.count;
}

/// `then_resume` is false if a switch point follows anyway.
[[gnu::always_inline]] inline void add_to_group(reweave_wait_group& group, Task* task, std::int64_t amount,
                                                Code code, bool then_resume) {
  if (task == nullptr) {
    change_count(group, nullptr, amount);
    return;
  }
  GroupObject& object = object_of_group(group);
  perform(*task, {Op::add, &object, code});
  const bool empty = change_count(group, task, amount) == 0;
  if (amount < 0) order_release(*task, object.order);
  set_gate(object.empty, empty);
  if (!empty) return;
  note_progress();
  if (then_resume) resume(*task, code);
}

void wait_on_real_thread(reweave_wait_group& group) {
  BoundaryLock lock;
  if (group.count != 0 && Home{group.home} != Home::outside)
    misuse_from_outside("wait for", describe_group(group));
  for (const std::uint32_t rounds = group.rounds; group.count != 0 && group.rounds == rounds;) {
    lock.sleep(group.rounds);
  }
}

void wait_in_bubble(reweave_wait_group& group, Task& task, Code code) {
  GroupObject& object = object_of_group(group);
  BoundaryLock lock(worker.has_outside_threads);
  const bool raised_outside = group.count != 0 && Home{group.home} == Home::outside;
  // Whether real threads have finished by now must make no difference to the steps.
  const bool may_be_outside = raised_outside || (worker.has_outside_threads && group.home == 0);
  RaisedOutside outside(group);
  lock.unlock();
  if (may_be_outside && observe(task, raised_outside ? 1 : 0) != 0) {
    add_trait(trait::kUnmodelledOrder);
    park(task, {Op::wait_for_group, &object, code}, {.outside = &outside});
    return;
  }
  if (raised_outside) wait_on_real_thread(group);  // A replay has got here sooner than its recording did.
  pass(task, object.empty, {Op::wait_for_group, &object, code});
  order_acquire(task, object.order);
}

/// Counts a spawned function as done. No caller is left to be given an error, so one ends the run.
void count_as_done(reweave_wait_group& group, Task* task, Code code) try {
  add_to_group(group, task, -1, code, false);
} catch (const UsageError& error) {
  reweave_fail_run(detail::to_c(error.what()));
}

void run_counted(Task& self) {
  run_job(Job(static_cast<reweave_job*>(self.argument)));
  count_as_done(*static_cast<reweave_wait_group*>(self.result), &self, self.library_state);
}

}  // namespace
}  // namespace reweave::engine

using namespace reweave;
using namespace reweave::engine;

const reweave_error* reweave_wait_group_add(reweave_wait_group* group, std::int64_t change) try {
  add_to_group(*group, current_task(), change, REWEAVE_CALLER, true);
  return nullptr;
} catch (const std::exception& error) {
  return to_c(error);
}

const reweave_error* reweave_wait_group_wait(reweave_wait_group* group) try {
  if (Task* task = current_task()) {
    wait_in_bubble(*group, *task, REWEAVE_CALLER);
  } else {
    wait_on_real_thread(*group);
  }
  return nullptr;
} catch (const std::exception& error) {
  return to_c(error);
}

const reweave_error* reweave_wait_group_spawn(reweave_wait_group* group, reweave_job* job) try {
  Job owned(job);
  Task* const task = current_task();
  void* const code = REWEAVE_CALLER;
  add_to_group(*group, task, 1, code, false);
  if (task == nullptr) {
    auto counted = [group, function = std::move(owned)]() mutable {
      run_job(std::exchange(function, nullptr));
      count_as_done(*group, nullptr, nullptr);
    };
    start_job(nullptr, Job(detail::make_job(std::move(counted))), code);
    return nullptr;
  }
  Task& child = create_task(task, run_counted, static_cast<const char*>(code) - 1);
  child.argument = owned.release();
  child.result = group;
  child.library_state = code;
  child.detached = true;
  perform(*task, {Op::spawn, nullptr, code});
  return nullptr;
} catch (const std::exception& error) {
  return to_c(error);
}
