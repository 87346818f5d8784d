#include "engine/fiber/thread_block.h"

#include <dlfcn.h>
#include <link.h>
#include <linux/futex.h>

#include <atomic>
#include <cerrno>
#include <clocale>
#include <csignal>
#include <span>

#include "engine/core/arena.h"
#include "engine/core/raw_syscall.h"

namespace reweave::engine {
namespace {

/// One module's thread-locals, and their first values.
struct Image {
  std::uintptr_t offset;  ///< From the thread control block.
  const void* data;
  std::size_t data_bytes;
  std::size_t bytes;
};

constinit Array<Image> static_images;
constinit const link_map* last_module = nullptr;
constinit bool has_dynamic_images = false;

struct Donation {
  ThreadBlock block;
  std::atomic<int> alive = 1;
};

void* donate(void* data) {
  auto& donation = *static_cast<Donation*>(data);
  donation.block = {pthread_self(), reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0))};
  // The kernel clears this word once the thread is off its stack. It would otherwise clear glibc's thread ID.
  raw_syscall(SYS_set_tid_address, &donation.alive);
  for (;;) raw_syscall(SYS_exit, 0);
}

std::uintptr_t thread_pointer() { return reinterpret_cast<std::uintptr_t>(__builtin_thread_pointer()); }

/// Calls `action` with the image of each module that has thread-locals, but glibc. An offset of 0 means that
/// the calling thread has no copy yet.
template <class Action>
void for_each_image(Action action) {
  dl_iterate_phdr(
      [](dl_phdr_info* module, std::size_t /*size*/, void* data) {
        const auto copy = reinterpret_cast<std::uintptr_t>(module->dlpi_tls_data);
        for (const Elf64_Phdr& segment : std::span(module->dlpi_phdr, module->dlpi_phnum)) {
          if (segment.p_type != PT_TLS || reinterpret_cast<std::uintptr_t>(&errno) - copy < segment.p_memsz)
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

}  // namespace

std::size_t thread_block_bytes() {
  static constinit std::size_t bytes = 0;
  if (bytes == 0) {
    bytes = 4 * std::size_t{4096};  // glibc's own variables, its spare room, and the block itself.
    for_each_image([](const Image& image) { bytes += image.bytes + 64; });
  }
  return bytes;
}

ThreadBlock borrow_thread_block(std::uintptr_t stack, std::size_t bytes) {
  using Create = int (*)(pthread_t*, const pthread_attr_t*, void* (*)(void*), void*);
  static constinit Create create = nullptr;
  if (create == nullptr) create = reinterpret_cast<Create>(dlsym(RTLD_NEXT, "pthread_create"));

  // Signals sent to the process must not reach a thread that is about to vanish.
  const std::uint64_t all = ~std::uint64_t{0};
  std::uint64_t before = 0;
  raw_syscall(SYS_rt_sigprocmask, SIG_SETMASK, &all, &before, sizeof all);
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstack(&attributes, reinterpret_cast<void*>(stack), bytes);
  Donation donation;
  pthread_t thread = 0;
  if (create(&thread, &attributes, donate, &donation) == 0) {
    while (donation.alive != 0) raw_syscall(SYS_futex, &donation.alive, FUTEX_WAIT, 1, nullptr);
  }
  pthread_attr_destroy(&attributes);
  raw_syscall(SYS_rt_sigprocmask, SIG_SETMASK, &before, nullptr, sizeof before);
  return donation.block;
}

void find_thread_locals() {
  if (last_module != nullptr) return;
  last_module = _r_debug.r_map;
  while (last_module->l_next != nullptr) last_module = last_module->l_next;
  for_each_image([](const Image& image) {
    has_dynamic_images |= image.offset == 0;
    static_images.push(image);
  });
}

void reset_thread_locals() {
  if (has_dynamic_images || last_module->l_next != nullptr) [[unlikely]] {
    for_each_image(restore);
  } else {
    for (const Image& image : static_images) restore(image);
  }
  uselocale(LC_GLOBAL_LOCALE);
  errno = 0;
}

}  // namespace reweave::engine
