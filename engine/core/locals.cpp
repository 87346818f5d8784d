#include "engine/core/locals.h"

#include <array>
#include <atomic>
#include <climits>

namespace reweave::engine {

struct ExitHandler {
  Destructor destructor;
  void* object;
  ExitHandler* next;
};

namespace {

constinit std::array<std::atomic<Destructor>, PTHREAD_KEYS_MAX> key_destructors{};
constinit std::atomic<pthread_key_t> keys_end = 0;

/// Returns whether any destructor ran, and so may have set a value again.
bool clear_keys(bool destroy) {
  bool ran = false;
  for (pthread_key_t key = 0; key < keys_end; ++key) {
    void* value = pthread_getspecific(key);
    if (value == nullptr) continue;
    pthread_setspecific(key, nullptr);
    if (const Destructor destructor = key_destructors[key]; destroy && destructor != nullptr) {
      destructor(value);
      ran = true;
    }
  }
  return ran;
}

}  // namespace

void add_exit_handler(Task& task, Destructor destructor, void* object) {
  task.exit_handlers = &make_for_run<ExitHandler>(ExitHandler{destructor, object, task.exit_handlers});
}

void note_key_created(pthread_key_t key, Destructor destructor) {
  key_destructors[key] = destructor;
  for (pthread_key_t end = keys_end; end <= key && !keys_end.compare_exchange_weak(end, key + 1);) {
  }
}

void note_key_deleted(pthread_key_t key) {
  if (key < key_destructors.size()) key_destructors[key] = nullptr;
}

void run_exit_handlers(Task& task) {
  while (const ExitHandler* handler = task.exit_handlers) {
    task.exit_handlers = handler->next;
    handler->destructor(handler->object);
  }
  // The last pass only clears, so that the fiber's next task starts with no values.
  for (int round = 0; clear_keys(round < PTHREAD_DESTRUCTOR_ITERATIONS); ++round) {
  }
}

void for_each_exit_handler(Task& task, Destructor destructor, void (*action)(Task&, void* object)) {
  for (const ExitHandler* handler = task.exit_handlers; handler != nullptr; handler = handler->next) {
    if (handler->destructor == destructor) action(task, handler->object);
  }
}

}  // namespace reweave::engine
