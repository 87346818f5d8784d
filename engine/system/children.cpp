#include "engine/system/children.h"

#include <sys/wait.h>

#include <algorithm>
#include <cerrno>

#include "engine/core/bubble.h"
#include "engine/core/hooks.h"
#include "engine/core/idle.h"
#include "engine/core/lifecycle.h"
#include "engine/core/log.h"
#include "engine/core/outside.h"
#include "engine/core/spin.h"
#include "engine/core/text.h"
#include "engine/system/gateway.h"
#include "engine/system/influences.h"
#include "engine/system/kernel_signals.h"
#include "engine/system/scratch.h"
#include "engine/system/signals.h"
#include "engine/system/waiting.h"

namespace reweave::engine {
namespace {

struct Child {
  pid_t pid;
  std::uint32_t ordinal;  ///< From 1.
};

/// The other programs of a wrapper count as one child, which was there from the start and never ends.
constexpr pid_t kPeers = 0;

struct Children : Object {
  static constexpr ObjectKind kKind = ObjectKind::other;
};

/// Process IDs differ from run to run, so the trace knows a child by its place here.
constinit Array<pid_t> started;
/// Those whose end no task has learnt of, oldest first.
constinit Array<Child> running;
constinit Task* courier = nullptr;

void forget_children() {
  started.clear();
  running.clear();
  courier = nullptr;
  if (!settings().has_peers) return;
  has_forked = true;
  started.push(kPeers);
  running.push({kPeers, 1});
}
REWEAVE_HOOK(run_start, forget_children);

Object& children_object() { return object_at<Children>(nullptr); }

void remark_on_children() {
  if (lane().outcome.has(trait::kStartedChild) && lane().outcome.ending == Ending::completed) {
    add_note(NoteKind::remark,
             "The program started child processes. They ran natively, and were not explored.");
  }
}
REWEAVE_HOOK(run_end, remark_on_children);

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

/// SIGCHLD is made from the children's states instead, since the kernel merges those that come close
/// together.
SignalSet outside_signals() {
  SignalSet pending = 0;
  raw_syscall(SYS_rt_sigpending, &pending, sizeof pending);
  return pending & held_kernel_signals() & ~(signal_bit(SIGPIPE) | signal_bit(SIGCHLD));
}

class ChildWait final : public Outside {
 public:
  explicit ChildWait(const Selection& selection) : selection_(selection) {}
  bool ready() override { return selection_.peek() != 0; }
  void explain(const Task& task) override {
    add_note(NoteKind::waiting, "the end of a child process", {task.id});
    add_note(NoteKind::advice,
             "A child process runs in real time. If it is only slow, raise --hang-timeout.");
  }

 private:
  Selection selection_;
};

class AnyNews final : public Outside {
 public:
  bool ready() override {
    return outside_signals() != 0 || has_callers_at_gateways() ||
           std::ranges::any_of(running, [](const Child& child) { return end_of(child.pid).peek() != 0; });
  }
  void explain(const Task& task) override {
    if (settings().has_peers) return add_note(NoteKind::waiting, "another program of the wrapper", {task.id});
    add_note(NoteKind::waiting, "a signal from a child process, or its end", {task.id});
    add_note(NoteKind::advice, "A child process is still running, so the program may be waiting for it.");
  }
};

void carry_news(Task& task) {
  while (!running.empty()) {
    AnyNews news;
    park(task, {Op::wait_for_child, &children_object(), nullptr}, {.outside = &news});
    collect_outside_signals(task);
    admit_callers(task);
  }
  admit_callers(task);  // A child may have connected and ended before this task first ran.
  courier = nullptr;
}

/// Call before the child is reaped.
void note_end(std::uint32_t index) {
  const pid_t pid = running[index].pid;
  std::copy(running.begin() + index + 1, running.end(), running.begin() + index);
  running.pop();
  siginfo_t info;
  if (end_of(pid).peek(info) == pid) post_signal(nullptr, info);
  // What only that child could have made ready is durable now.
  wake_all_watchers();
  if (running.empty() && courier != nullptr) wake(*courier);
}

void collect_kernel_signals(Task& task) {
  const SignalSet come = observe(task, outside_signals());
  for (int signal = 1; signal <= kLastSignal; ++signal) {
    const SignalSet bit = signal_bit(signal);
    if ((come & bit) == 0) continue;
    siginfo_t info{};
    const timespec no_time{};
    if (catch_up(
            [&] { return raw_syscall(SYS_rt_sigtimedwait, &bit, &info, &no_time, sizeof bit) == signal; }))
      post_signal(nullptr, info);
  }
}

/// Returns what Selection::peek does, but as it was when the run was recorded.
long find_news(Task& task, const Selection& selection) {
  constexpr std::uint64_t kOther = 1;
  const long found = selection.peek();
  // An ID may have been used again, so the newest child that has it is the one.
  std::uint64_t index = started.size();
  while (index > 0 && started[index - 1] != found) --index;
  const std::uint64_t news = observe(task, found == 0 ? 0 : kOther + index);
  if (news == 0) return 0;
  const bool is_known = news > kOther && news - kOther <= started.size();
  const Selection exact =
      is_known ? Selection{P_PID, started[news - kOther - 1], selection.options} : selection;
  catch_up([&] { return exact.peek() != 0; });
  return exact.peek();
}

long reap(const Call& call, pid_t pid) {
  for (std::uint32_t index = 0; index < running.size(); ++index) {
    if (running[index].pid == pid && end_of(pid).peek() != 0) note_end(index);
  }
  collect_kernel_signals(call.task);
  call.task.misses = 0;
  if (call.number == SYS_wait4)
    return raw_syscall(SYS_wait4, pid, call.words[1], call.words[2], call.words[3]);
  return raw_syscall(SYS_waitid, P_PID, pid, call.words[2], call.words[3], call.words[4]);
}

bool keep_pace_with_children() {
  return settings().clock != Clock::strict && !bubble.closing && watch_children();
}

}  // namespace

void note_child(pid_t pid) {
  add_trait(trait::kUnmodelledOrder | trait::kStartedChild);
  has_forked = true;
  note_influence("what a child process did");
  note_files_touched();
  started.push(pid);
  running.push({pid, started.size()});
  before_settling = keep_pace_with_children;
  // The child has every descriptor now.
  wake_all_watchers();
  if (open_gateways() || listens_for_signals()) watch_children();
}

std::uint32_t children_started() { return started.size(); }

bool has_children_since(std::uint32_t first) { return !running.empty() && running.back().ordinal > first; }

long wait_for_child(const Call& call) {
  Task& task = call.task;
  const Selection selection = selection_of(call);
  const Operation operation{Op::wait_for_child, &children_object(), call.code};
  perform(task, operation);
  for (;;) {
    const long found = find_news(task, selection);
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
  if (running.empty() || courier != nullptr) return false;
  const std::uint32_t traits = lane().outcome.traits;
  courier = &create_task(bubble.running, carry_news, nullptr);
  lane().outcome.traits = traits;  // It is no thread of the program's.
  courier->detached = true;
  thread_state(*courier).blocked = ~SignalSet{0};
  add_note(NoteKind::task_name, "child watcher", {courier->id});
  return true;
}

void collect_outside_signals(Task& task) {
  for (std::uint32_t index = 0; index < running.size();) {
    const Selection end = end_of(running[index].pid);
    if (observe(task, end.peek() != 0 ? 1 : 0) != 0 && catch_up([&] { return end.peek() != 0; })) {
      note_end(index);
    } else {
      ++index;
    }
  }
  collect_kernel_signals(task);
}

}  // namespace reweave::engine
