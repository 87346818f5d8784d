#include "engine/system/machine.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <cstring>

#include "engine/core/log.h"
#include "engine/core/raw_syscall.h"
#include "engine/system/environment.h"
#include "engine/system/role.h"

namespace reweave::engine {
namespace {

constinit RunMap<std::uint64_t> streams;

constexpr int kReadsAtRest = 256;
constinit Nanoseconds began_to_move{};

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
  std::uint64_t& state = streams[raw(task.id)];
  if (state == 0) state = fold(fold(1, settings().data_seed), raw(task.name));
  fill(state, bytes, size);
}

bool is_about_to_serve() {
  return is_before_main && find_variable(environ, kCpusVariable) != nullptr && role() != Role::native;
}

void fill_before_serving(void* bytes, std::size_t size) {
  static constinit std::uint64_t state = 0;
  fill(state, bytes, size);
}

timespec time_before_serving() {
  static constinit int reads = 0;
  if (++reads == kReadsAtRest) note_sleep_outside();
  return to_absolute(
      VirtualTime{began_to_move == Nanoseconds{} ? Nanoseconds{} : real_time() - began_to_move});
}

void note_sleep_outside() {
  if (is_before_main && began_to_move == Nanoseconds{}) began_to_move = real_time();
}

std::uint32_t cpu_count() {
  if (current_task() != nullptr) return settings().cpus;
  return is_about_to_serve()
             ? static_cast<std::uint32_t>(std::strtoul(find_variable(environ, kCpusVariable), nullptr, 10))
             : 0;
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
