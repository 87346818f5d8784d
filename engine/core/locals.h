// The destructors that a thread runs when it ends. glibc would run them only when a real thread does.
#pragma once

#include <pthread.h>

#include "engine/core/task.h"

namespace reweave::engine {

using Destructor = void (*)(void*);

/// For a `thread_local` that `task` has just built.
void add_exit_handler(Task& task, Destructor destructor, void* object);

/// Keys may be made at any time and by any thread. Their values stay in glibc's thread control blocks.
void note_key_created(pthread_key_t key, Destructor destructor);
void note_key_deleted(pthread_key_t key);

/// Destroys the calling task's `thread_local`s, and then the values of its keys.
void run_exit_handlers(Task& task);

/// Calls `action` with each object that `destructor` is to be called on when `task` ends.
void for_each_exit_handler(Task& task, Destructor destructor, void (*action)(Task&, void* object));

}  // namespace reweave::engine
