// Interposes the functions of libc that keep state of their own between calls, such as the buffer that
// `gmtime` returns. POSIX lists most of them as not thread-safe.
#include <dlfcn.h>
#include <unistd.h>

#include <cstdint>

#include "engine/base/environment.h"
#include "engine/kernel/dispatch/untraced.h"
#include "engine/platform/real.h"

namespace reweave::engine {
namespace {

/// Functions that share state have the same value.
enum class LibcState : std::uint8_t {
  calendar,
  random,
  random48,
  users,
  groups,
  network,
  tokens,
  text,
  locale,
  environment
};

/// Integers and pointers are passed in the same registers, so one signature serves for any four or fewer.
using Word = std::uintptr_t;

void use_libc_state(LibcState state, Access access) {
  if (Task* task = current_task()) note_untraced_use(*task, Untraced::libc, raw(state), access);
}

}  // namespace

#define REWEAVE_HIDDEN_STATE(name, Result, state, access)                                                \
  REWEAVE_INTERPOSER Result reweave_##name(Word, Word, Word, Word) REWEAVE_SYMBOL(#name);                \
  Result reweave_##name(Word first, Word second, Word third, Word fourth) {                              \
    use_libc_state(LibcState::state, Access::access);                                                    \
    return REAL_FOUND_BY(reweave::engine::reweave_##name, dlsym(RTLD_NEXT, #name))(first, second, third, \
                                                                                   fourth);              \
  }

REWEAVE_HIDDEN_STATE(asctime, Word, calendar, write)
REWEAVE_HIDDEN_STATE(ctime, Word, calendar, write)
REWEAVE_HIDDEN_STATE(getdate, Word, calendar, write)
REWEAVE_HIDDEN_STATE(gmtime, Word, calendar, write)
REWEAVE_HIDDEN_STATE(localtime, Word, calendar, write)
REWEAVE_HIDDEN_STATE(rand, Word, random, write)
REWEAVE_HIDDEN_STATE(random, Word, random, write)
REWEAVE_HIDDEN_STATE(srand, Word, random, write)
REWEAVE_HIDDEN_STATE(srandom, Word, random, write)
REWEAVE_HIDDEN_STATE(drand48, double, random48, write)
REWEAVE_HIDDEN_STATE(lrand48, Word, random48, write)
REWEAVE_HIDDEN_STATE(mrand48, Word, random48, write)
REWEAVE_HIDDEN_STATE(srand48, Word, random48, write)
REWEAVE_HIDDEN_STATE(getlogin, Word, users, write)
REWEAVE_HIDDEN_STATE(getpwent, Word, users, write)
REWEAVE_HIDDEN_STATE(getpwnam, Word, users, write)
REWEAVE_HIDDEN_STATE(getpwuid, Word, users, write)
REWEAVE_HIDDEN_STATE(getgrent, Word, groups, write)
REWEAVE_HIDDEN_STATE(getgrgid, Word, groups, write)
REWEAVE_HIDDEN_STATE(getgrnam, Word, groups, write)
REWEAVE_HIDDEN_STATE(gethostbyaddr, Word, network, write)
REWEAVE_HIDDEN_STATE(gethostbyname, Word, network, write)
REWEAVE_HIDDEN_STATE(getprotobyname, Word, network, write)
REWEAVE_HIDDEN_STATE(getservbyname, Word, network, write)
REWEAVE_HIDDEN_STATE(getservbyport, Word, network, write)
REWEAVE_HIDDEN_STATE(strtok, Word, tokens, write)
REWEAVE_HIDDEN_STATE(l64a, Word, text, write)
REWEAVE_HIDDEN_STATE(ptsname, Word, text, write)
REWEAVE_HIDDEN_STATE(ttyname, Word, text, write)
REWEAVE_HIDDEN_STATE(localeconv, Word, locale, write)
REWEAVE_HIDDEN_STATE(setlocale, Word, locale, write)
REWEAVE_HIDDEN_STATE(clearenv, Word, environment, write)
REWEAVE_HIDDEN_STATE(putenv, Word, environment, write)
REWEAVE_HIDDEN_STATE(setenv, Word, environment, write)
REWEAVE_HIDDEN_STATE(unsetenv, Word, environment, write)

}  // namespace reweave::engine

// Allocators call this before dlsym can be used.
REWEAVE_INTERPOSER char* getenv(const char* name) noexcept {
  reweave::engine::use_libc_state(reweave::engine::LibcState::environment, reweave::Access::read);
  return *name != '\0' ? reweave::engine::find_variable(environ, name) : nullptr;
}
