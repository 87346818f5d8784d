// Thread control blocks for fibers.
//
// Only glibc can build a block that glibc will accept, so a real thread is started on the fiber's stack. It
// notes where its block is and leaves through the bare exit system call, so glibc never learns that it ended.
// The block stays valid, and both block and stack survive fork.
#pragma once

#include <pthread.h>

#include <cstddef>
#include <cstdint>

namespace reweave::engine {

struct ThreadBlock {
  pthread_t thread = 0;          ///< 0 if the system refused.
  std::uintptr_t stack_top = 0;  ///< What lies below is free.
};

/// The room that a block and its static thread-locals take at the top of a stack.
std::size_t thread_block_bytes();

ThreadBlock borrow_thread_block(std::uintptr_t stack, std::size_t bytes);

/// Call under a block that has not been used. The first call notes where each module's thread-locals are.
void find_thread_locals();

/// Gives the calling fiber the thread-locals of a new thread, apart from glibc's own caches.
void reset_thread_locals();

}  // namespace reweave::engine
