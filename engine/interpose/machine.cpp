// Interposes what tells one machine, or one moment, from another: random numbers and the CPUs.
#include <sched.h>
#include <sys/random.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "engine/interpose/call.h"
#include "engine/kernel/host/machine.h"
#include "engine/kernel/thread/threads.h"
#include "engine/platform/libstdcxx.h"

using namespace reweave::engine;

namespace {

/// False if the bytes are to be truly random.
bool fill(void* bytes, std::size_t size) {
  if (Task* task = current_task()) {
    fill_randomly(*task, bytes, size);
  } else if (is_about_to_serve()) {
    fill_before_serving(bytes, size);
  } else {
    return false;
  }
  return true;
}

}  // namespace

REWEAVE_INTERPOSER ssize_t getrandom(void* bytes, size_t size, unsigned flags) {
  if (current_task() == nullptr && fill(bytes, size)) return static_cast<ssize_t>(size);
  REWEAVE_SYSTEM_CALL(getrandom, (bytes, size, flags), SYS_getrandom, bytes, size, flags);
}

REWEAVE_INTERPOSER int getentropy(void* bytes, size_t size) {
  constexpr size_t kMostBytes = 256;
  return size <= kMostBytes && fill(bytes, size) ? 0 : REAL(getentropy)(bytes, size);
}

/// std::random_device would use the CPU's own generator.
REWEAVE_INTERPOSER unsigned draw_from_device(void* device) {
  unsigned value = 0;
  return fill(&value, sizeof value) ? value : REAL_AS(draw_from_device, REWEAVE_DRAW_FROM_DEVICE)(device);
}
REWEAVE_ONLY_FOR_VERSION(draw_from_device, REWEAVE_DRAW_FROM_DEVICE "@GLIBCXX_3.4.18");

REWEAVE_INTERPOSER int get_nprocs() noexcept {
  const auto cpus = static_cast<int>(cpu_count());
  return cpus != 0 ? cpus : REAL(get_nprocs)();
}

REWEAVE_INTERPOSER int get_nprocs_conf() noexcept {
  const auto cpus = static_cast<int>(cpu_count());
  return cpus != 0 ? cpus : REAL(get_nprocs_conf)();
}

REWEAVE_INTERPOSER long sysconf(int name) noexcept {
  const long cpus = name == _SC_NPROCESSORS_ONLN || name == _SC_NPROCESSORS_CONF ? cpu_count() : 0;
  return cpus != 0 ? cpus : REAL(sysconf)(name);
}

REWEAVE_INTERPOSER int sched_getaffinity(pid_t thread, size_t bytes, cpu_set_t* mask) noexcept {
  if (cpu_count() == 0) return REAL(sched_getaffinity)(thread, bytes, mask);
  Task* task = current_task();
  const long size = task != nullptr
                        ? make_call(*task, REWEAVE_CALLER, false, SYS_sched_getaffinity, thread, bytes, mask)
                        : to_glibc(fill_cpu_mask(bytes, mask));
  return size < 0 ? -1 : 0;
}

REWEAVE_INTERPOSER int sched_getcpu() noexcept {
  Task* task = current_task();
  if (task != nullptr) return cpu_of(*task);
  return is_about_to_serve() ? 0 : REAL(sched_getcpu)();
}

REWEAVE_INTERPOSER int getcpu(unsigned* cpu, unsigned* node) noexcept {
  if (current_task() == nullptr && !is_about_to_serve()) return REAL(getcpu)(cpu, node);
  if (cpu != nullptr) *cpu = static_cast<unsigned>(sched_getcpu());
  if (node != nullptr) *node = 0;
  return 0;
}

REWEAVE_INTERPOSER pid_t gettid() noexcept {
  Task* task = current_task();
  return task != nullptr ? thread_id_of(*task) : static_cast<pid_t>(raw_syscall(SYS_gettid));
}
