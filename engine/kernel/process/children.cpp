#include "engine/kernel/process/children.h"

#include <sys/wait.h>

#include <algorithm>
#include <cerrno>

#include "engine/base/text.h"
#include "engine/core/baton.h"
#include "engine/core/idle.h"
#include "engine/core/lifecycle.h"
#include "engine/core/log.h"
#include "engine/core/objects.h"
#include "engine/core/outside.h"
#include "engine/core/spin.h"
#include "engine/core/state.h"
#include "engine/kernel/fd/waiting.h"
#include "engine/kernel/host/influences.h"
#include "engine/kernel/host/kernel_signals.h"
#include "engine/kernel/host/other_processes.h"
#include "engine/kernel/host/scratch.h"
#include "engine/kernel/net/gateway.h"
#include "engine/kernel/process/exiting.h"
#include "engine/kernel/signal/job_control.h"
#include "engine/kernel/signal/signals.h"
#include "engine/spin/repeats.h"

namespace reweave::engine {
namespace {

struct Child {
  pid_t pid;
  std::uint32_t ordinal;    ///< From 1.
  bool is_stopped = false;  ///< As far as the tasks have been told.
};

/// The other programs of a wrapper count as one child, which was there from the start and never ends.
constexpr pid_t kPeers = 0;

}  // namespace

struct ChildProcesses {
  /// Process IDs differ from run to run, so the trace knows a child by its place here.
  Vector<pid_t> started;
  /// Those whose end no task has learnt of, oldest first.
  Vector<Child> running;
  Task* watcher_task = nullptr;
};

namespace {

ChildProcesses& child_processes() { return *this_run().child_processes; }

void publish_children() {
  this_run().has_forked = true;
  other_processes() = {child_processes().started.size(),
                       child_processes().running.empty() ? 0 : child_processes().running.back().ordinal,
                       watch_children};
}

/// Which children a wait is for, and for what.
struct Selection {
  int type;
  int id;
  int options;

  /// 0 if nothing has happened yet, a process ID, or an error. The child can still be waited for.
  long peek(siginfo_t& info) const {
    info = {};
    if (type == P_PID && id == kPeers) return 0;
    const long error = raw_syscall(SYS_waitid, type, id, &info, options | WNOHANG | WNOWAIT, nullptr);
    return error != 0 ? error : info.si_pid;
  }

  [[nodiscard]] long peek() const {
    siginfo_t info;
    return peek(info);
  }
};

Selection end_of(pid_t pid) { return {P_PID, pid, WEXITED | static_cast<int>(__WALL)}; }

Selection selection_of(const Call& call) {
  if (call.number == SYS_waitid) return {call.get<int>(0), call.get<int>(1), call.get<int>(3)};
  const int pid = call.get<int>(0);
  const int options = call.get<int>(2) | WEXITED;
  if (pid > 0) return {P_PID, pid, options};
  return pid == -1 ? Selection{P_ALL, 0, options} : Selection{P_PGID, -pid, options};
}

class ChildWait final : public Outside {
 public:
  explicit ChildWait(const Selection& selection) : selection_(selection) {}
  bool ready() override { return selection_.peek() != 0; }
  void explain(const Task& task) override {
    add_note(NoteKind::waiting, Topic::child_end, {task.id});
    add_note(NoteKind::advice, Topic::slow_child_advice);
  }

 private:
  Selection selection_;
};

/// What has happened to a child that the tasks have not been told of. Recordings store these numbers.
enum class News : std::uint8_t { none, ended, stopped_or_continued };

Selection change_of(const Child& child) {
  return {P_PID, child.pid, child.is_stopped ? WCONTINUED : WSTOPPED};
}

News news_of(const Child& child) {
  if (end_of(child.pid).peek() != 0) return News::ended;
  return change_of(child).peek() > 0 ? News::stopped_or_continued : News::none;
}

void note_stop_or_continuation(Child& child) {
  siginfo_t info;
  if (!catch_up([&] { return change_of(child).peek(info) > 0; })) return;
  child.is_stopped = !child.is_stopped;
  if (ProcessEntry* entry = find_real_process(child.pid)) {
    tell_parent(*entry, info.si_code, info.si_status);
  } else if ((program_action(SIGCHLD).flags & SA_NOCLDSTOP) == 0)
    post_signal(nullptr, info);
}

class OutsideEvent final : public Outside {
 public:
  bool ready() override {
    return outside_signals() != 0 || has_callers_at_gateways() ||
           std::ranges::any_of(child_processes().running,
                               [](const Child& child) { return news_of(child) != News::none; });
  }
  void explain(const Task& task) override {
    if (settings().has_peers) return add_note(NoteKind::waiting, Topic::peer_program, {task.id});
    add_note(NoteKind::waiting, Topic::child_signal, {task.id});
    add_note(NoteKind::advice, Topic::running_child_advice);
  }
};

void watch_outside(Task& task) {
  while (!child_processes().running.empty()) {
    OutsideEvent news;
    park(task, {Op::wait_for_child, &children_object(), nullptr}, {.outside = &news});
    collect_outside_signals(task);
    admit_callers(task);
  }
  admit_callers(task);  // A child may have connected and ended before this task first ran.
  child_processes().watcher_task = nullptr;
}

/// Call before the child is reaped.
void note_end(std::uint32_t index) {
  const pid_t pid = child_processes().running[index].pid;
  std::copy(child_processes().running.begin() + index + 1, child_processes().running.end(),
            child_processes().running.begin() + index);
  child_processes().running.pop();
  publish_children();
  // The clock owes nothing for the turns that were spent spinning until the child had ended.
  note_rest();
  siginfo_t info;
  const bool is_known = end_of(pid).peek(info) == pid;
  if (ProcessEntry* entry = find_real_process(pid)) {
    note_process_ended(*entry, is_known ? info.si_code : CLD_EXITED, info.si_status);
  } else if (is_known) {
    post_signal(nullptr, info);
  }
  // What only that child could have made ready is durable now.
  wake_all_watchers();
  if (child_processes().running.empty() && child_processes().watcher_task != nullptr)
    wake(*child_processes().watcher_task);
}

/// Returns what Selection::peek does, but as it was when the run was recorded.
long find_child_event(Task& task, const Selection& selection) {
  constexpr std::uint64_t kOther = 1;
  const long found = selection.peek();
  // An ID may have been used again, so the newest child that has it is the one.
  std::uint64_t index = child_processes().started.size();
  while (index > 0 && child_processes().started[index - 1] != found) --index;
  const std::uint64_t news = observe(task, found == 0 ? 0 : kOther + index);
  if (news == 0) return 0;
  const bool is_known = news > kOther && news - kOther <= child_processes().started.size();
  const Selection exact =
      is_known ? Selection{P_PID, child_processes().started[news - kOther - 1], selection.options}
               : selection;
  catch_up([&] { return exact.peek() != 0; });
  return exact.peek();
}

long reap(const Call& call, pid_t pid) {
  for (std::uint32_t index = 0; index < child_processes().running.size(); ++index) {
    if (child_processes().running[index].pid == pid && end_of(pid).peek() != 0) note_end(index);
  }
  collect_kernel_signals(call.task);
  call.task.misses = 0;
  if (call.number == SYS_wait4)
    return raw_syscall(SYS_wait4, pid, call.words[1], call.words[2], call.words[3]);
  return raw_syscall(SYS_waitid, P_PID, pid, call.words[2], call.words[3], call.words[4]);
}

bool keep_pace_with_children() {
  return settings().clock != Clock::strict && !bubble().closing && watch_children();
}

}  // namespace

void note_peers() {
  child_processes().started.push(kPeers);
  child_processes().running.push({kPeers, 1});
  publish_children();
}

void note_child(pid_t pid) {
  add_trait(trait::kUnmodelledOrder | trait::kStartedChild);
  note_influence(Topic::child_actions);
  note_files_touched();
  child_processes().started.push(pid);
  child_processes().running.push({pid, child_processes().started.size()});
  publish_children();
  bubble().before_settling = keep_pace_with_children;
  // The child has every descriptor now.
  wake_all_watchers();
  // With a table of processes, only the watcher asks the kernel about them.
  if (open_gateways() || listens_for_signals() || has_process_table()) watch_children();
}

long wait_for_child(const Call& call) {
  Task& task = call.task;
  const Selection selection = selection_of(call);
  const Operation operation{Op::wait_for_child, &children_object(), call.code};
  perform(task, operation);
  if ((selection.options & WNOHANG) == 0) expect_answer_from_outside();
  for (;;) {
    const long found = find_child_event(task, selection);
    if (found != 0) return found < 0 ? found : reap(call, static_cast<pid_t>(found));
    if ((selection.options & WNOHANG) != 0) {
      if (auto* info = call.number == SYS_waitid ? call.get<siginfo_t*>(2) : nullptr) *info = {};
      // A loop that only polls must give the child real time.
      if (task.misses > 1) watch_children();
      note_miss(task, call.code);
      return 0;
    }
    record_failed_attempt(task);
    ChildWait wait(selection);
    if (after_wait(call, park_in_call(call, operation, {.outside = &wait})) == -EINTR) return -EINTR;
  }
}

bool watch_children() {
  if (child_processes().running.empty() || child_processes().watcher_task != nullptr) return false;
  if (!is_first_process()) return run_in_first_process([] { return watch_children(); });
  const std::uint32_t traits = lane().outcome.traits;
  child_processes().watcher_task = &create_task(bubble().running, watch_outside, nullptr);
  lane().outcome.traits = traits;  // It is no thread of the program's.
  child_processes().watcher_task->detached = true;
  thread_state(*child_processes().watcher_task).blocked = ~SignalSet{0};
  add_note(NoteKind::task_name, Topic::child_watcher, {child_processes().watcher_task->id});
  return true;
}

void collect_outside_signals(Task& task) {
  for (std::uint32_t index = 0; index < child_processes().running.size();) {
    const Selection end = end_of(child_processes().running[index].pid);
    const auto news = static_cast<News>(observe(task, raw(news_of(child_processes().running[index]))));
    if (news == News::stopped_or_continued) note_stop_or_continuation(child_processes().running[index]);
    if (news == News::ended && catch_up([&] { return end.peek() != 0; })) {
      note_end(index);
    } else {
      ++index;
    }
  }
  collect_kernel_signals(task);
}

void remark_on_children() {
  if (lane().outcome.has(trait::kStartedChild) && lane().outcome.ending == Ending::completed) {
    add_note(NoteKind::remark, Topic::children_not_explored);
  }
}

}  // namespace reweave::engine
