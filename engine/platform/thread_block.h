// Thread control blocks for fibers.
//
// Only glibc can build a block that glibc will accept, so a real thread is started on the fiber's stack. It
// notes where its block is and leaves through the bare exit system call, so glibc never learns that it ended.
// The block stays valid, and both block and stack survive fork.
#pragma once

#include <pthread.h>

#include <cstddef>
#include <cstdint>
#include <span>

namespace reweave::engine {

struct ThreadBlock {
  std::uintptr_t stack = 0;  ///< The caller sets these two, to memory that it has mapped.
  std::size_t bytes = 0;
  pthread_t thread = 0;          ///< 0 if the system refused.
  std::uintptr_t stack_top = 0;  ///< What lies below is free.
  int is_in_use = 0;             ///< The kernel clears it once the real thread is off its stack.
};

/// Call first. False if glibc does not describe its blocks as expected.
bool measure_thread_blocks();

/// The room that a block and its static thread-locals take at the top of a stack.
std::size_t thread_block_bytes();

/// The threads run side by side, since on a busy machine each has to wait for a processor.
void borrow_thread_blocks(std::span<ThreadBlock> blocks);

/// Call under a block that has not been used. The first call notes where each module's thread-locals are.
void find_thread_locals();

/// Gives the calling fiber the thread-locals of a new thread, apart from glibc's own caches.
void reset_thread_locals();

/// These three are for a search for pointers.
std::span<void* const> control_block_of(pthread_t thread);
/// The control block, and the thread-locals that lie below it.
std::span<void* const> thread_locals_of(pthread_t thread);
/// The thread-locals of glibc itself.
std::span<void* const> glibc_locals_of(pthread_t thread);

}  // namespace reweave::engine
