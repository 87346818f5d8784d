#include "engine/platform/thread_block.h"

#include <dlfcn.h>
#include <link.h>
#include <linux/futex.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <clocale>
#include <csignal>
#include <span>

#include <netdb.h>
#include "engine/base/arena.h"
#include "engine/base/containers.h"
#include "engine/platform/raw_syscall.h"
#include "engine/platform/real.h"
#include "engine/platform/thread_block_room.h"
#include "engine/platform/trap_selector.h"

namespace reweave::engine {
namespace {

/// One module's thread-locals, and their first values.
struct Image {
  std::uintptr_t offset;  ///< From the thread control block.
  const void* data;
  std::size_t data_bytes;
  std::size_t bytes;
};

/// The first values of neighbouring modules' thread-locals, to be put back with one copy.
struct Stretch {
  std::uintptr_t offset;
  std::size_t bytes;
  char* data;
};

/// Modules that are this close have only padding between them.
constexpr std::uintptr_t kWidestPadding = 63;

constinit LastingVector<Stretch> stretches;
constinit const link_map* last_module = nullptr;
constinit bool has_dynamic_images = false;
constinit std::uint32_t cancellation_offset = 0;  ///< Of glibc's flags, from the thread control block.

void* donate(void* data) {
  auto& block = *static_cast<ThreadBlock*>(data);
  block.thread = pthread_self();
  block.stack_top = reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0));
  // The kernel would otherwise clear glibc's thread ID.
  raw_syscall(SYS_set_tid_address, &block.is_in_use);
  for (;;) raw_syscall(SYS_exit, 0);
}

std::uintptr_t thread_pointer() { return reinterpret_cast<std::uintptr_t>(__builtin_thread_pointer()); }

int& cancellation_flags() { return *reinterpret_cast<int*>(thread_pointer() + cancellation_offset); }

/// Calls `action` with the image of each module that has thread-locals: of glibc alone, or of all others. An
/// offset of 0 means that the calling thread has no copy yet.
template <bool OfGlibc = false, class Action>
void for_each_image(Action action) {
  dl_iterate_phdr(
      [](dl_phdr_info* module, std::size_t /*size*/, void* data) {
        const auto copy = reinterpret_cast<std::uintptr_t>(module->dlpi_tls_data);
        for (const Elf64_Phdr& segment : std::span(module->dlpi_phdr, module->dlpi_phnum)) {
          if (segment.p_type != PT_TLS ||
              (reinterpret_cast<std::uintptr_t>(&errno) - copy < segment.p_memsz) != OfGlibc)
            continue;
          (*static_cast<Action*>(data))(
              Image{copy == 0 ? 0 : copy - thread_pointer(),
                    reinterpret_cast<const void*>(module->dlpi_addr + segment.p_vaddr), segment.p_filesz,
                    segment.p_memsz});
        }
        return 0;
      },
      &action);
}

void restore(const Image& image) {
  if (image.offset == 0) return;
  auto* copy = reinterpret_cast<char*>(thread_pointer() + image.offset);
  if (image.data_bytes != 0) std::memcpy(copy, image.data, image.data_bytes);
  std::memset(copy + image.data_bytes, 0, image.bytes - image.data_bytes);
}

/// The loader lays modules out downwards from the thread control block.
void add_to_stretches(const Image& image) {
  Stretch above{image.offset + image.bytes, 0, nullptr};
  if (!stretches.empty() && stretches.back().offset - above.offset <= kWidestPadding) above = stretches.pop();
  const std::size_t below = above.offset - image.offset;
  const Stretch both{image.offset, below + above.bytes,
                     static_cast<char*>(allocate_lasting(below + above.bytes))};
  std::copy_n(static_cast<const char*>(image.data), image.data_bytes, both.data);
  std::copy_n(above.data, above.bytes, both.data + below);
  stretches.push(both);
}

/// glibc exports these for debuggers and sanitizers. Linking to them would tie the engine to one build of
/// it, so they are looked up.
struct BlockSizes {
  std::uint32_t control_block = 0;
  std::size_t with_locals = 0;
};

constinit BlockSizes block_sizes;

std::span<void* const> words_at(std::uintptr_t begin, std::size_t bytes) {
  return {reinterpret_cast<void* const*>(begin / sizeof(void*) * sizeof(void*)),
          (bytes + begin % sizeof(void*)) / sizeof(void*)};
}

}  // namespace

std::size_t thread_block_bytes() {
  static constinit std::size_t bytes = 0;
  if (bytes == 0) {
    bytes = 4 * std::size_t{4096};  // glibc's own variables, its spare room, and the block itself.
    for_each_image([](const Image& image) { bytes += image.bytes + 64; });
  }
  return bytes;
}

void borrow_thread_blocks(std::span<ThreadBlock> blocks) {
  // Signals sent to the process must not reach a thread that is about to vanish.
  const std::uint64_t all = ~std::uint64_t{0};
  std::uint64_t before = 0;
  // With SIGSYS blocked, a trap would be fatal. Only a task's Uncontrolled stops them, and a root has no
  // parent.
  const bool was_trapping = traps_system_calls;
  traps_system_calls = false;
  raw_syscall(SYS_rt_sigprocmask, SIG_SETMASK, &all, &before, sizeof all);
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  for (ThreadBlock& block : blocks) {
    pthread_attr_setstack(&attributes, reinterpret_cast<void*>(block.stack), block.bytes);
    block.is_in_use = 1;
    pthread_t thread = 0;
    if (REAL(pthread_create)(&thread, &attributes, donate, &block) != 0) block.is_in_use = 0;
  }
  for (ThreadBlock& block : blocks) {
    while (std::atomic_ref(block.is_in_use).load() != 0) {
      raw_syscall(SYS_futex, &block.is_in_use, FUTEX_WAIT, 1, nullptr);
    }
  }
  pthread_attr_destroy(&attributes);
  raw_syscall(SYS_rt_sigprocmask, SIG_SETMASK, &before, nullptr, sizeof before);
  traps_system_calls = was_trapping;
}

void find_thread_locals() {
  if (last_module != nullptr) return;
  last_module = _r_debug.r_map;
  while (last_module->l_next != nullptr) last_module = last_module->l_next;
  for_each_image([](const Image& image) {
    has_dynamic_images |= image.offset == 0;
    if (image.offset != 0) add_to_stretches(image);
  });
}

void reset_thread_locals() {
  if (has_dynamic_images || last_module->l_next != nullptr) [[unlikely]] {
    for_each_image(restore);
  } else {
    for (const Stretch& stretch : stretches) {
      std::memcpy(reinterpret_cast<char*>(thread_pointer() + stretch.offset), stretch.data, stretch.bytes);
    }
  }
  // A thread that was unwound is marked as exiting, and may have been left open to cancellation anywhere.
  cancellation_flags() = 0;
  uselocale(LC_GLOBAL_LOCALE);
  errno = 0;
  h_errno = 0;
}

bool measure_thread_blocks() {
  const auto* size = static_cast<const std::uint32_t*>(dlsym(RTLD_DEFAULT, "_thread_db_sizeof_pthread"));
  // The field's bits, its number of elements, and its offset.
  const auto* flags =
      static_cast<const std::uint32_t*>(dlsym(RTLD_DEFAULT, "_thread_db_pthread_cancelhandling"));
  const auto measure =
      reinterpret_cast<void (*)(std::size_t*, std::size_t*)>(dlsym(RTLD_DEFAULT, "_dl_get_tls_static_info"));
  if (size == nullptr || flags == nullptr || measure == nullptr) return false;
  std::size_t alignment = 0;
  block_sizes.control_block = *size;
  measure(&block_sizes.with_locals, &alignment);
  cancellation_offset = flags[2];

  int state = PTHREAD_CANCEL_ENABLE;
  REAL(pthread_setcancelstate)(PTHREAD_CANCEL_DISABLE, &state);
  const int when_disabled = cancellation_flags();
  REAL(pthread_setcancelstate)(PTHREAD_CANCEL_ENABLE, nullptr);
  const int when_enabled = cancellation_flags();
  REAL(pthread_setcancelstate)(state, nullptr);
  return (when_disabled & ~when_enabled) != 0 && kRoomOffset + kRoomBytes <= cancellation_offset &&
         block_sizes.control_block <= block_sizes.with_locals;
}

std::span<void* const> control_block_of(pthread_t thread) {
  return words_at(thread, block_sizes.control_block);
}

std::span<void* const> thread_locals_of(pthread_t thread) {
  return words_at(thread + block_sizes.control_block - block_sizes.with_locals, block_sizes.with_locals);
}

std::span<void* const> glibc_locals_of(pthread_t thread) {
  std::span<void* const> words;
  for_each_image<true>([&](const Image& image) { words = words_at(thread + image.offset, image.bytes); });
  return words;
}

}  // namespace reweave::engine
