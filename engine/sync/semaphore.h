// POSIX semaphores. The count stays in glibc's bytes. These functions return 0 or an error's number.
#pragma once

#include <semaphore.h>

#include "engine/core/task.h"

namespace reweave::engine {

int acquire_semaphore(Task& task, sem_t* native, Code code, VirtualTime deadline = kNever);
int try_acquire_semaphore(Task& task, sem_t* native, Code code);
int release_semaphore(Task& task, sem_t* native, Code code);
int semaphore_value(Task& task, sem_t* native, Code code);

/// Call when one is initialised.
void forget_semaphore(sem_t* native);

}  // namespace reweave::engine
