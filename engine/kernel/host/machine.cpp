#include "engine/kernel/host/machine.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <optional>

#include "engine/base/environment.h"
#include "engine/core/log.h"
#include "engine/core/state.h"
#include "engine/kernel/host/role.h"
#include "engine/platform/raw_syscall.h"

namespace reweave::engine {

struct RandomStreams {
  Map<std::uint64_t> streams;
};

namespace {

RandomStreams& random_streams() { return *this_run().random_streams; }

constexpr int kReadsAtRest = 256;
/// What the constructors of libraries have used, before there is an arena.
struct StartUp {
  Nanoseconds began_to_move{};
  std::optional<std::chrono::seconds> date;
  int clock_reads = 0;
  std::uint64_t random_state = 0;
  bool asked_for_cpus = false;
  bool is_over = false;
};

constinit StartUp start_up;

/// SplitMix64, by Steele, Lea and Flood.
void fill(std::uint64_t& state, void* bytes, std::size_t size) {
  for (std::size_t done = 0; done < size; done += sizeof state) {
    std::uint64_t word = state += 0x9e3779b97f4a7c15ULL;
    word = (word ^ (word >> 30)) * 0xbf58476d1ce4e5b9ULL;
    word = (word ^ (word >> 27)) * 0x94d049bb133111ebULL;
    word ^= word >> 31;
    std::memcpy(static_cast<char*>(bytes) + done, &word, std::min(sizeof word, size - done));
  }
}

}  // namespace

void fill_randomly(Task& task, void* bytes, std::size_t size) {
  const bool is_past_setup =
      settings().run_seed != 0 && (!bubble().whole_program || bubble().tasks.size() > 1);
  std::uint64_t seed = is_past_setup ? settings().run_seed : settings().setup.seed;
  if (!varies(Variation::randomness)) seed = 0;
  std::uint64_t& state = random_streams().streams[std::uint64_t{raw(task.id)} * 2 + (is_past_setup ? 1 : 0)];
  if (state == 0) state = fold(fold(1, settings().data_seed ^ seed), raw(task.name));
  fill(state, bytes, size);
}

void note_constructors_done() { start_up.is_over = true; }

bool is_about_to_serve() {
  return !start_up.is_over && find_variable(environ, kCpusVariable) != nullptr && role() != Role::native;
}

VariationSet seen_by_constructors() {
  VariationSet seen;
  if (start_up.clock_reads != 0) seen.add(Variation::time_of_day);
  if (start_up.asked_for_cpus) seen.add(Variation::cpus);
  return seen;
}

void fill_before_serving(void* bytes, std::size_t size) { fill(start_up.random_state, bytes, size); }

std::chrono::seconds starting_date() {
  if (start_up.date) return *start_up.date;
  const char* const variable = find_variable(environ, kCpusVariable);
  const char* const given = variable != nullptr ? std::strchr(variable, ' ') : nullptr;
  timespec real{};
  raw_syscall(SYS_clock_gettime, CLOCK_REALTIME, &real);
  // Rounded up, so that no file or certificate that exists now is from the run's future.
  return start_up.date.emplace(given != nullptr ? std::strtoll(given, nullptr, 10) : real.tv_sec + 1);
}

timespec time_before_serving() {
  if (++start_up.clock_reads == kReadsAtRest) note_sleep_outside();
  const bool moves = start_up.began_to_move != Nanoseconds{};
  return to_timespec(starting_date() + (moves ? real_time() - start_up.began_to_move : Nanoseconds{}));
}

void note_sleep_outside() {
  if (!start_up.is_over && start_up.began_to_move == Nanoseconds{}) start_up.began_to_move = real_time();
}

std::uint32_t cpu_count() {
  if (current_task() != nullptr)
    return varies(Variation::cpus) && settings().setup.cpus != 0 ? settings().setup.cpus : settings().cpus;
  if (!is_about_to_serve()) return 0;
  start_up.asked_for_cpus = true;
  return static_cast<std::uint32_t>(std::strtoul(find_variable(environ, kCpusVariable), nullptr, 10));
}

void note_system_file(std::string_view path) {
  note_unmodelled(Unmodelled::system_files);
  constexpr std::string_view kCpuFolder = "/sys/devices/system/cpu";
  // What the first CPU's folder says of its speed or caches is true of any count.
  const bool is_about_one =
      path.starts_with("/sys/devices/system/cpu/cpu0/") && path.find("/topology") == std::string_view::npos;
  if (path == "/proc/cpuinfo" || path == "/proc/stat" || (path.starts_with(kCpuFolder) && !is_about_one))
    lane().tally.seen_early.add(Variation::cpus);
}

long fill_cpu_mask(std::size_t bytes, void* mask) {
  const std::size_t cpus = cpu_count();
  const std::size_t size = (cpus + 63) / 64 * sizeof(std::uint64_t);
  if (bytes < size || bytes % sizeof(std::uint64_t) != 0) return -EINVAL;
  std::memset(mask, 0, bytes);
  std::memset(mask, 0xff, cpus / 8);
  if (cpus % 8 != 0)
    static_cast<unsigned char*>(mask)[cpus / 8] = static_cast<unsigned char>((1U << cpus % 8) - 1);
  return static_cast<long>(size);
}

}  // namespace reweave::engine
