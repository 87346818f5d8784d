#include "engine/worker/loop_sampler.h"

#include <sys/mman.h>

#include <algorithm>
#include <cerrno>

#include "engine/core/ending.h"
#include "engine/core/log.h"
#include "engine/core/spin.h"
#include "engine/core/state.h"
#include "engine/platform/code_owner.h"
#include "engine/platform/raw_syscall.h"
#include "engine/platform/signal_context.h"
#include "engine/protocol/hash.h"
#include "engine/sites/sites.h"
#include "engine/spin/loop_analysis.h"

namespace reweave::engine {

/// Lies at the start of a mapping of its own, followed by its trace and the analysis's memory. The signal may
/// have interrupted an allocation, and when it comes must not move any address that the run uses.
struct LoopSample {
  WaitLevel level;
  std::uint64_t activity;
  std::size_t capacity;
  std::size_t length;  ///< How many instructions are wanted.
  std::size_t steps;

  [[nodiscard]] std::span<DataFlow> trace() { return {reinterpret_cast<DataFlow*>(this + 1), length}; }
  [[nodiscard]] std::span<std::byte> scratch() {
    return {reinterpret_cast<std::byte*>(trace().data() + capacity), scratch_bytes_for(capacity)};
  }
  static std::size_t bytes_for(std::size_t capacity) {
    return sizeof(LoopSample) + capacity * sizeof(DataFlow) + scratch_bytes_for(capacity);
  }
};

namespace {

/// A single step takes up to 20 µs in a virtual machine, and the first sample comes after 40 ms.
constexpr std::size_t kShortestSample = 256;
constexpr std::size_t kLongestSample = 1 << 17;
/// A task that pauses is not doing useful work, and may back off for thousands of instructions.
constexpr std::size_t kPausingSampleFactor = 32;
constexpr std::size_t kLongestPausingSample = 1 << 14;

/// Hooks make code up to 16 times as slow as it is natively.
constexpr int kLevelsLostToHooks = 4;

constexpr int kMostTriedInstructions = 32;

std::uint64_t present_activity() { return hash_words(lane().events.size, lane().heartbeat); }

void end_sample(ucontext_t& context) {
  set_single_stepping(context, false);
  raw_syscall(SYS_munmap, worker.loop_sample, LoopSample::bytes_for(worker.loop_sample->capacity));
  worker.loop_sample = nullptr;
}

/// Takes the loads that are polled or, failing those, the first instruction that can be a site.
bool make_switch_points(const LoopAnalysis& loop, std::span<const DataFlow> trace) {
  const std::uint64_t facts = lane().new_facts.size;
  bool has_site = false;
  for (const std::uintptr_t load : loop.polled_loads()) has_site = request_polled_site(load) || has_site;
  std::uintptr_t tried = 0;
  for (int tries = 0; !has_site && tries < kMostTriedInstructions; ++tries) {
    std::uintptr_t next = UINTPTR_MAX;
    for (const DataFlow& flow : trace) {
      if (flow.code > tried && flow.may_poll) next = std::min(next, flow.code);
    }
    if (next == UINTPTR_MAX) break;
    has_site = request_polled_site(tried = next);
  }
  if (lane().new_facts.size != facts) add_trait(trait::kFoundLoop);
  return has_site;
}

bool other_tasks_could_run() {
  return bubble().ready.size() > 1 || !bubble().resting.empty() || !bubble().external.empty();
}

/// Something that is no task may yet write to memory, in real time.
bool outside_may_write(WaitLevel level) {
  const bool has_outside = worker.has_outside_threads || this_run().has_forked || settings().has_peers;
  return is_preparation() || (has_outside && duration_of(level) < settings().hang_timeout);
}

[[noreturn]] void spin_for_ever(Code code) {
  for (;;) spin(*current_task(), Op::yield, code);
}

void handle_endless_loop(Task& task, const LoopAnalysis& loop, LoopSample& sample, ucontext_t& context) {
  const bool needs_level = loop.changes_state || runs_natively(task);
  if (make_switch_points(loop, sample.trace())) {
    grant_level(task, needs_level ? WaitLevel::endless : WaitLevel::none);
    note_endless_loop(task);
  } else if (worker.has_outside_threads && loop.uses_memory) {
    return;  // One of them may be slow.
  } else if (!loop.uses_memory || (!other_tasks_could_run() && next_deadline() == kNever)) {
    divert(context, spin_for_ever);
  } else {
    end_run_here(Ending::escaped, Topic::loop_without_site);
  }
}

/// The task may be waiting or computing. Natively, either would have let other tasks run and timers fire.
void handle_long_loop(Task& task, const LoopAnalysis& loop, LoopSample& sample) {
  // Whether a sample comes in time is chance, and a replay must make the steps of its recording.
  if (lane().order.detailed) return;
  const int lost = lane().outcome.has(trait::kInstrumented) ? kLevelsLostToHooks : 0;
  const auto level = static_cast<WaitLevel>(std::max(raw(sample.level) - lost, 0));
  const bool timer_is_due =
      settings().clock != Clock::strict && next_deadline() - now() <= duration_of(level);
  if (!timer_is_due && !other_tasks_could_run()) return;
  const bool is_known = runs_natively(task);
  if (is_known && level <= known_level(task)) return;
  const bool polls = !loop.polled_loads().empty();
  if (!is_known && !polls && duration_of(sample.level) < settings().hang_timeout) return;
  const bool has_site = (polls || !is_known) && make_switch_points(loop, sample.trace());
  if (has_site || is_known) grant_level(task, is_known || timer_is_due ? level : WaitLevel::none);
}

/// Whether the trace so far has pauses, and may be only a part of an iteration.
bool is_backing_off(LoopSample& sample) {
  if (sample.length == sample.capacity || !std::ranges::any_of(sample.trace(), &DataFlow::is_pause))
    return false;
  const LoopAnalysis loop = analyse_loop(sample.trace(), sample.scratch());
  std::ranges::fill(sample.scratch(), std::byte{});
  return !loop.is_endless;
}

void take_single_step(LoopSample& sample, ucontext_t& context) {
  std::optional<DataFlow> flow = data_flow_at(context);
  if (!flow || sample.activity != present_activity() || sample.steps == 2 * sample.length)
    return end_sample(context);
  const bool is_in_program = owner_of_code(flow->code) == CodeOwner::program;
  if (sample.steps < sample.length) {
    flow->may_poll = flow->may_poll && is_in_program;
    sample.trace()[sample.steps] = *flow;
    if (sample.steps + 1 == sample.length && is_backing_off(sample)) sample.length = sample.capacity;
  } else if (Task* task = current_task(); task != nullptr && is_in_program) {
    const Uncontrolled uncontrolled;
    const LoopAnalysis loop = analyse_loop(sample.trace(), sample.scratch());
    if (loop.is_endless && !outside_may_write(sample.level)) {
      handle_endless_loop(*task, loop, sample, context);
    } else {
      handle_long_loop(*task, loop, sample);
    }
    return end_sample(context);
  }
  ++sample.steps;
  set_single_stepping(context, true);
}

}  // namespace

void begin_sample(WaitLevel level, ucontext_t& context) {
  if (worker.loop_sample != nullptr || lane().phase != Phase::running) return;
  const std::size_t length = std::min(kShortestSample << (raw(level) - 1U), kLongestSample);
  const std::size_t capacity =
      std::max(length, std::min(length * kPausingSampleFactor, kLongestPausingSample));
  const long memory = raw_syscall(SYS_mmap, nullptr, LoopSample::bytes_for(capacity), PROT_READ | PROT_WRITE,
                                  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory < 0) return;
  worker.has_sampled = true;
  worker.loop_sample =
      new (reinterpret_cast<void*>(memory)) LoopSample{level, present_activity(), capacity, length, 0};
  take_single_step(*worker.loop_sample, context);
}

bool continue_sample(const siginfo_t& signal, ucontext_t& context) {
  if (signal.si_signo != SIGTRAP || signal.si_code != TRAP_TRACE) return false;
  if (worker.loop_sample == nullptr) {
    // Code that saved the flags during a sample has restored them, unless the program steps itself.
    if (!worker.has_sampled) return false;
    set_single_stepping(context, false);
    return true;
  }
  const int saved_errno = errno;
  take_single_step(*worker.loop_sample, context);
  errno = saved_errno;
  return true;
}

}  // namespace reweave::engine
