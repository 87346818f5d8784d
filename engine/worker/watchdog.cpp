#include "engine/worker/watchdog.h"

#include <fcntl.h>

#include <array>
#include <csignal>

#include "engine/base/text.h"
#include "engine/core/descendants.h"
#include "engine/core/log.h"
#include "engine/platform/raw_syscall.h"
#include "engine/protocol/hash.h"

namespace reweave::engine {
namespace {

/// For a signalled worker to write its stacks.
constexpr Nanoseconds kGrace = std::chrono::seconds(2);

}  // namespace

bool Watchdog::check() {
  const Lane& shared = lane();
  follow_baton();
  clockid_t cpu_clock{};
  if (clock_getcpuclockid(worker_, &cpu_clock) != 0) return true;
  const Nanoseconds cpu = real_time(cpu_clock);
  const Nanoseconds wall = real_time();
  const Nanoseconds elapsed = wall - std::exchange(last_check_, wall);
  const std::uint64_t activity = hash_words(shared.tally.runs, shared.events.size, shared.heartbeat);
  const bool watched = shared.phase == Phase::running || shared.phase == Phase::concluded;
  if (std::exchange(activity_, activity) != activity || !watched) {
    cpu_at_activity_ = cpu;
    asleep_ = {};
    sampled_ = WaitLevel::none;
    return true;
  }
  const bool sleeps = is_asleep();
  if (sleeps) asleep_ += elapsed;
  const Nanoseconds computed = cpu - cpu_at_activity_;
  if (verdict_ != Ending::completed) return computed < kGrace && asleep_ < kGrace;
  const auto next_level = static_cast<WaitLevel>(raw(sampled_) + 1);
  if (!is_preparation() && computed >= settings().compute_limit * kLongComputeFactor &&
      sampled_ != WaitLevel::none) {
    stop(Ending::computing);
  } else if (!is_preparation() && asleep_ >= settings().hang_timeout) {
    stop(Ending::escaped);
  } else if (computed >= duration_of(next_level) && !sleeps) {
    send(-raw(sampled_ = next_level));
  }
  return true;
}

void Watchdog::follow_baton() {
  const pid_t running = lane().running_process;
  // The program can write anything into the lane.
  const pid_t next = running != 0 && real_parent_of(running) == first_ ? running : first_;
  if (std::exchange(worker_, next) != next) activity_ = ~std::uint64_t{0};
}

bool Watchdog::is_asleep() const {
  const Text path("/proc/", worker_, "/stat");
  const long file = raw_syscall(SYS_open, short_path(path), O_RDONLY | O_CLOEXEC);
  std::array<char, 128> buffer{};
  const long size = raw_syscall(SYS_read, file, buffer.data(), buffer.size());
  raw_syscall(SYS_close, file);
  const std::string_view line(buffer.data(), static_cast<std::size_t>(std::max(size, 0L)));
  const std::size_t name_end = line.rfind(')');
  return name_end != std::string_view::npos && line.substr(name_end).starts_with(") S");
}

void Watchdog::stop(Ending verdict) {
  verdict_ = verdict;
  activity_ = ~std::uint64_t{0};
  send(raw(verdict));
}

void Watchdog::send(int value) const {
  siginfo_t info{};
  info.si_signo = kWatchdogSignal;
  info.si_code = SI_QUEUE;
  info.si_value.sival_int = value;
  raw_syscall(SYS_rt_tgsigqueueinfo, worker_, worker_, kWatchdogSignal, &info);
}

Topic describe_stall(Ending ending) {
  return ending == Ending::computing ? Topic::no_switch_point : Topic::blocked_in_call;
}

}  // namespace reweave::engine
