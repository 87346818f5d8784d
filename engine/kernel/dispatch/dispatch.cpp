// Sends each system call to the code that serves it. descriptor_calls.cpp lists those of descriptors, sockets
// and files, and passed_calls.cpp those that need no serving.
#include <sys/mman.h>
#include <sys/random.h>

#include <cerrno>

#include "engine/core/ending.h"
#include "engine/core/log.h"
#include "engine/core/observer.h"
#include "engine/core/outside.h"
#include "engine/core/spin.h"
#include "engine/kernel/dispatch/descriptor_calls.h"
#include "engine/kernel/dispatch/passed_calls.h"
#include "engine/kernel/dispatch/results.h"
#include "engine/kernel/dispatch/untraced.h"
#include "engine/kernel/fd/captured_output.h"
#include "engine/kernel/fd/standard_input.h"
#include "engine/kernel/fs/file_steps.h"
#include "engine/kernel/fs/own_files.h"
#include "engine/kernel/host/call.h"
#include "engine/kernel/host/influences.h"
#include "engine/kernel/host/machine.h"
#include "engine/kernel/host/process_ids.h"
#include "engine/kernel/process/children.h"
#include "engine/kernel/process/killing.h"
#include "engine/kernel/process/mappings.h"
#include "engine/kernel/process/process_calls.h"
#include "engine/kernel/process/wrappers.h"
#include "engine/kernel/signal/signals.h"
#include "engine/kernel/signal/timers.h"
#include "engine/kernel/thread/futexes.h"
#include "engine/kernel/thread/priorities.h"
#include "engine/kernel/thread/stacks.h"
#include "engine/kernel/thread/task_folders.h"
#include "engine/kernel/thread/threads.h"
#include "engine/kernel/time/time.h"
#include "engine/platform/stack.h"

namespace reweave::engine {
namespace {

long get_random_bytes(const Call& call) {
  if ((call.get<unsigned>(2) & ~(GRND_NONBLOCK | GRND_RANDOM | GRND_INSECURE)) != 0) return -EINVAL;
  fill_randomly(call.task, call.get<void*>(0), call.get<std::size_t>(1));
  return call.words[1];
}

long get_cpu(const Call& call) {
  if (auto* cpu = call.get<int*>(0)) *cpu = cpu_of(call.task);
  if (auto* node = call.get<int*>(1)) *node = 0;
  return 0;
}

long change_mapping(const Call& call) {
  const long result = call.pass_on();
  if (result >= 0) note_mapping_changed(call, result);
  return result;
}

/// Kernels are often built or confined without it, so programs have a way round.
long decline_io_uring(const Call& call) {
  add_note(NoteKind::remark, Topic::io_uring_declined, {.task = call.task.id, .stack = capture_stack()});
  return -ENOSYS;
}

[[noreturn]] void exit_at_once(const Call& call) {
  const int status = call.get<int>(0) & 0xff;
  if (status != 0) {
    note_cause_of_end(Message(Topic::exit_status, status), {.task = call.task.id, .stack = capture_stack()});
  }
  end_program(status);
  exit_process(status);
}

long serve_other_call(const Call& call) {
  switch (call.number) {
    case SYS_getpid:
    case SYS_getppid:
      note_influence(Topic::process_id);
      return call.pass_on();
    case SYS_getrusage:
    case SYS_times:
    case SYS_sysinfo:
      note_unmodelled(Unmodelled::real_usage);
      note_influence(Topic::real_usage);
      return call.pass_on();
    case SYS_getcpu:
      return get_cpu(call);
    case SYS_getrandom:
      return get_random_bytes(call);
    case SYS_mmap:
    case SYS_munmap:
    case SYS_mremap:
    case SYS_shmat:
    case SYS_shmdt:
      return change_mapping(call);
    case SYS_io_uring_setup:
      return decline_io_uring(call);
    case SYS_exit:
    case SYS_execveat:
    case SYS_futex_waitv:
      escape(call);
    default:
      return pass_on_unserved(call);
  }
}

long serve_thread_call(const Call& call) {
  switch (call.number) {
    case SYS_futex:
      return use_futex(call);
    case SYS_sched_yield:
      spin(call.task, Op::yield, call.code);
      return 0;
    case SYS_clock_gettime:
    case SYS_gettimeofday:
    case SYS_time:
      return tell_time(call);
    case SYS_clock_getres:
      return get_clock_resolution(call);
    case SYS_nanosleep:
    case SYS_clock_nanosleep:
      return sleep_in_call(call);
    case SYS_alarm:
    case SYS_setitimer:
    case SYS_getitimer:
      return use_alarm(call);
    case SYS_timer_create:
      return make_timer(call.get<clockid_t>(0), call.get<const sigevent*>(1), call.get<int*>(2));
    case SYS_timer_settime:
    case SYS_timer_gettime:
    case SYS_timer_getoverrun:
    case SYS_timer_delete:
      return use_timer(call);
    case SYS_rt_sigaction:
      return set_signal_action(call);
    case SYS_rt_sigprocmask:
      return set_signal_mask(call);
    case SYS_rt_sigpending:
      return get_pending_signals(call);
    case SYS_sigaltstack:
      return set_signal_stack(call);
    case SYS_kill:
    case SYS_tkill:
    case SYS_tgkill:
    case SYS_rt_sigqueueinfo:
    case SYS_rt_tgsigqueueinfo:
      return kill_process(call);
    case SYS_rt_sigtimedwait:
      return wait_for_signal(call);
    case SYS_pause:
      return suspend(call);
    case SYS_rt_sigsuspend:
      return suspend(call.under_mask(call.get<const SignalSet*>(0)));
    case SYS_wait4:
    case SYS_waitid:
      return wait_for_child(call);
    case SYS_execve:
      return replace_program(call);
    case SYS_exit_group:
      exit_at_once(call);
    case SYS_gettid:
      return thread_id_of(call.task);
    case SYS_sched_getaffinity:
    case SYS_sched_setaffinity:
    case SYS_sched_getscheduler:
    case SYS_sched_setscheduler:
    case SYS_sched_getparam:
    case SYS_sched_setparam:
    case SYS_sched_getattr:
    case SYS_sched_setattr:
      return control_scheduling(call);
    case SYS_getpriority:
    case SYS_setpriority:
      return control_niceness(call);
    case SYS_ioprio_get:
    case SYS_ioprio_set:
      return control_io_priority(call);
    case SYS_sched_rr_get_interval:
    case SYS_get_robust_list:
    case SYS_getpgid:
    case SYS_getsid:
    case SYS_prlimit64:
      return pass_on_for_process(call);
    case SYS_prctl:
      return control_process(call);
    default:
      return serve_other_call(call);
  }
}

long serve_with_real_ids(const Call& call) {
  const std::optional<long> served = serve_descriptor_call(call);
  return served ? *served : serve_thread_call(call);
}

long find_server(const Call& call) {
  const std::optional<long> served =
      controls_children() ? serve_process_call(call, serve_with_real_ids) : std::nullopt;
  return served ? *served : serve_with_real_ids(call);
}

/// Nearly any call can tell a task what another has done. These cannot, and loops that wait are full of them.
bool may_pass_on_order(long number) {
  return number != SYS_sched_yield && number != SYS_clock_gettime && number != SYS_gettimeofday &&
         number != SYS_time && number != SYS_getcpu && number != SYS_gettid;
}

long serve_call(const Call& call) {
  if (call.cancellable) cancellation_point(call.task);
  const std::uint64_t step_before = call.task.last_step;
  note_untraced_uses(call, step_before_file_call(call));
  long result = find_server(call);
  if (result == -ENOENT) result = retry_in_task_folder(call, find_server);
  note_file_result(call, result);
  if (call.task.last_step != step_before) record_call_result(call, result);
  if (result > 0) note_input_taken(call, result);
  if (may_pass_on_order(call.number))
    note_barrier(call.task, call.number == SYS_membarrier || call.number == SYS_mprotect);
  notice_file_events(call.task);
  if (result > 0) note_output_written(call, result);
  mirror_output();
  if (call.task.interrupted) [[unlikely]]
    handle_interruptions(call.task);
  return result;
}

}  // namespace

long dispatch(const Call& call) {
  const std::uintptr_t stack = call.task.system_state != nullptr ? stack_for_call(call.task) : 0;
  if (stack == 0) [[likely]]
    return serve_call(call);
  long result = 0;
  run_on_stack(stack, [&] { result = serve_call(call); });
  return result;
}

}  // namespace reweave::engine
