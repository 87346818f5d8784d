#include "engine/core/bubble.h"
#include "engine/core/lifecycle.h"
#include "engine/core/log.h"
#include "engine/core/observer.h"
#include "engine/core/outside.h"
#include "engine/core/scheduler.h"
#include "engine/core/spin.h"
#include "engine/library/boundary.h"
#include "engine/library/tasks.h"
#include "reweave/task.h"

namespace reweave {

using engine::Code;
using engine::Home;
using engine::Task;

struct WaitGroupAccess {
  struct Group : engine::Object {
    static constexpr ObjectKind kKind = ObjectKind::wait_group;
    engine::Gate empty;
  };

  /// A task's wait for real threads to bring the count down.
  class RaisedOutside final : public engine::Outside {
   public:
    explicit RaisedOutside(const WaitGroup& group) : group_(&group), rounds_(group.rounds_) {}

    bool ready() override {
      const engine::BoundaryLock lock;
      return group_->count_ == 0 || group_->rounds_ != rounds_;
    }

    void explain(const Task& task) override {
      engine::add_note(NoteKind::waiting,
                       engine::Text(name_of(*group_), ", whose count was raised outside the bubble"),
                       {task.id, task.pending.object->id});
      engine::add_note(NoteKind::advice, "Add to the group inside the body, and spawn its work there.");
    }

   private:
    const WaitGroup* group_;
    std::uint32_t rounds_;
  };

  static engine::Text name_of(const WaitGroup& group) {
    return engine::describe("wait group", {}, group.made_);
  }

  static Group& object_of(WaitGroup& group) {
    if (std::exchange(group.object_run_, engine::run_epoch) != engine::run_epoch) {
      auto& object = engine::make_object<Group>(&group);
      if (engine::lane().order.detailed) {
        engine::add_note(NoteKind::object_name, name_of(group), {.object = object.id});
      }
      group.object_ = &object;
    }
    return *static_cast<Group*>(group.object_);
  }

  /// Returns the new count. Once that is zero, a waiter may destroy the group at any time.
  static std::int64_t change(WaitGroup& group, const Task* task, std::int64_t change) {
    const engine::BoundaryLock lock(task == nullptr || engine::has_outside_threads);
    const Home home = engine::home_of(task);
    if (group.count_ != 0 && Home{group.home_} != home) {
      engine::misuse(engine::Text(name_of(group), " was changed from both inside and outside a bubble, ",
                                  "or from two runs, while its count was above zero"));
    }
    if (change < -group.count_)
      engine::misuse(engine::Text("the count of ", name_of(group), " went below zero"));
    group.home_ = raw(home);
    group.count_ += change;
    if (group.count_ == 0 && (task == nullptr || engine::has_outside_threads)) engine::nudge(group.rounds_);
    return group.count_;
  }

  /// `then_resume` is false if a switch point follows anyway.
  static void add(WaitGroup& group, Task* task, std::int64_t amount, Code code, bool then_resume) {
    if (task == nullptr) {
      change(group, nullptr, amount);
      return;
    }
    Group& object = object_of(group);
    engine::perform(*task, {Op::add, &object, code});
    const bool empty = change(group, task, amount) == 0;
    if (amount < 0) engine::order_release(*task, object.order);
    engine::set_gate(object.empty, empty);
    if (!empty) return;
    engine::note_progress();
    if (then_resume) engine::resume(*task, code);
  }

  static void wait(WaitGroup& group, Task& task, Code code) {
    Group& object = object_of(group);
    engine::BoundaryLock lock(engine::has_outside_threads);
    const bool raised_outside = group.count_ != 0 && Home{group.home_} == Home::outside;
    // Whether real threads have finished by now must make no difference to the steps.
    const bool may_be_outside = raised_outside || (engine::has_outside_threads && group.home_ == 0);
    RaisedOutside outside(group);
    lock.unlock();
    if (may_be_outside && engine::observe(task, raised_outside ? 1 : 0) != 0) {
      engine::add_trait(trait::kUnmodelledOrder);
      engine::park(task, {Op::wait_for_group, &object, code}, {.outside = &outside});
      return;
    }
    if (raised_outside) wait_on_thread(group);  // A replay has got here sooner than its recording did.
    engine::pass(task, object.empty, {Op::wait_for_group, &object, code});
    engine::order_acquire(task, object.order);
  }

  static void wait_on_thread(WaitGroup& group) {
    engine::BoundaryLock lock;
    if (group.count_ != 0 && Home{group.home_} != Home::outside) engine::trespass("wait for", name_of(group));
    for (const std::uint32_t rounds = group.rounds_; group.count_ != 0 && group.rounds_ == rounds;) {
      lock.sleep(group.rounds_);
    }
  }

  static void run_counted(Task& self) {
    std::unique_ptr<detail::Job>(static_cast<detail::Job*>(self.argument))->run();
    add(*static_cast<WaitGroup*>(self.result), &self, -1, self.library_state, false);
  }
};

void WaitGroup::add(std::int64_t change) {
  WaitGroupAccess::add(*this, engine::current_task(), change, REWEAVE_CALLER, true);
}

void WaitGroup::wait() {
  if (Task* task = engine::current_task()) {
    WaitGroupAccess::wait(*this, *task, REWEAVE_CALLER);
  } else {
    WaitGroupAccess::wait_on_thread(*this);
  }
}

void WaitGroup::start(std::unique_ptr<detail::Job> job) {
  Task* const task = engine::current_task();
  void* const code = REWEAVE_CALLER;
  WaitGroupAccess::add(*this, task, 1, code, false);
  if (task == nullptr) {
    auto counted = [this, owned = std::move(job)]() mutable {
      std::exchange(owned, nullptr)->run();
      done();
    };
    engine::start_job(nullptr, detail::make_job(std::move(counted)), code);
    return;
  }
  Task& child = engine::create_task(task, WaitGroupAccess::run_counted, static_cast<const char*>(code) - 1);
  child.argument = job.release();
  child.result = this;
  child.library_state = code;
  child.detached = true;
  engine::perform(*task, {Op::spawn, nullptr, code});
}

}  // namespace reweave
