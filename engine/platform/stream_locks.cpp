#include "engine/platform/stream_locks.h"

#include <pthread.h>

#include <cstdio>

#include "engine/platform/real.h"

extern "C" {
extern FILE* _IO_list_all;
void _IO_list_resetlock();
}

namespace reweave::engine {
namespace {

struct StreamLock {
  int word = 0;
  int depth = 0;
  pthread_t owner = 0;
};

StreamLock* lock_of(FILE* stream) { return static_cast<StreamLock*>(stream->_lock); }

}  // namespace

bool is_any_stream_locked() {
  for (FILE* stream = _IO_list_all; stream != nullptr; stream = stream->_chain) {
    const StreamLock* lock = lock_of(stream);
    if (lock != nullptr && lock->word != 0 && lock->owner != pthread_self()) return true;
  }
  return false;
}

void reset_stream_locks() {
  _IO_list_resetlock();
  for (FILE* stream = _IO_list_all; stream != nullptr; stream = stream->_chain) {
    if (StreamLock* lock = lock_of(stream)) *lock = {};
  }
}

bool has_known_stream_locks() {
  FILE* const stream = _IO_list_all;
  // In the fork of a program with threads, one that is gone may hold it.
  if (stream == nullptr || REAL(ftrylockfile)(stream) != 0) return true;
  const bool is_known = lock_of(stream)->word != 0 && lock_of(stream)->owner == pthread_self();
  REAL(funlockfile)(stream);
  return is_known;
}

}  // namespace reweave::engine
