// Interposes the functions of libc that keep state of their own between calls, such as the buffer that
// `gmtime` returns, and those that use the environment. POSIX lists most of them as not thread-safe.
//
// Each is a step. One that returns libc's own memory is followed by another, in which the caller reads it. In
// an instrumented build the call is also an access, unless glibc guards the state with a lock, as it does for
// `rand`. A function that is on POSIX's list but shares nothing in glibc, such as `strerror`, is left alone.
#include <dlfcn.h>
#include <grp.h>
#include <netdb.h>
#include <pwd.h>
#include <sys/auxv.h>
#include <unistd.h>

#include <array>
#include <cstdint>
#include <ctime>
#include <string_view>

#include "engine/base/environment.h"
#include "engine/core/log.h"
#include "engine/core/objects.h"
#include "engine/core/observer.h"
#include "engine/core/scheduler.h"
#include "engine/kernel/dispatch/untraced.h"
#include "engine/platform/real.h"

namespace reweave::engine {
namespace {

/// Functions that share state have the same value.
enum class LibcState : std::uint8_t {
  environment,
  calendar,
  time_zone,
  random,
  random48,
  users,
  groups,
  network,
  logins,
  tokens,
  options,
  hash_table,
  text,
  locale,
};

/// A function by which a report names each state.
constexpr auto kLibcStateNames = std::to_array<std::string_view>(
    {"getenv", "gmtime", "tzset", "rand", "drand48", "getpwnam", "getgrnam", "gethostbyname", "getutxent",
     "strtok", "getopt", "hsearch", "ttyname", "setlocale"});
static_assert(kLibcStateNames.size() == raw(LibcState::locale) + 1);

/// What makes two calls a data race.
enum class Hazard : std::uint8_t {
  none,    ///< glibc has a lock.
  state,   ///< The state itself.
  result,  ///< Only the buffer that the call returns.
};

struct LibcFunction {
  LibcState state;
  Access access = Access::write;
  Hazard hazard = Hazard::state;
  std::size_t result_bytes = 0;  ///< Of libc's own memory that it returns a pointer to, at least.
  bool reads_environment = false;
};

struct HiddenState : Object {
  static constexpr ObjectKind kKind = ObjectKind::other;
  bool is_named = false;
  Map<std::uint64_t> calls_by_code;
};

/// A simulation may call `rand` a billion times. So once a place in the code has made this many calls, only
/// one in so many of its later calls is a step.
constexpr std::uint64_t kStepsAtOnePlace = 2048;

/// Integers and pointers are passed in the same registers, so one signature serves for any five or fewer.
using Word = std::uintptr_t;

HiddenState& object_for(LibcState state) {
  // Any number will do as the address that makes it an object of this process.
  auto& object = object_at<HiddenState>(reinterpret_cast<void*>(std::uintptr_t{1} + raw(state)));
  if (!std::exchange(object.is_named, true)) {
    add_note(NoteKind::object_name,
             state == LibcState::environment ? Message(Topic::environment)
                                             : Message(Topic::libc_state, kLibcStateNames[raw(state)]),
             {.object = object.id});
  }
  return object;
}

/// Whether it is the list that the program started with, which is never freed. See kernel/host/invocation.h.
bool is_first_environment(char* const* variables) {
  const auto address = reinterpret_cast<std::uintptr_t>(variables);
  return address >= kInvocationAddress && address < kArenaAddress;
}

/// One call of such a function. Outside the bubble it does nothing.
class LibcCall {
 public:
  LibcCall(const LibcFunction& function, Code code)
      : function_(function), code_(code), task_(current_task()) {
    if (task_ == nullptr) return;
    is_varied_ = bubble().tasks.size() > 1 && varies(Variation::libc);
    if (is_varied_) {
      const std::uint64_t calls = object_for(function.state).calls_by_code[reinterpret_cast<Word>(code)]++;
      makes_steps_ = calls < kStepsAtOnePlace || calls % kStepsAtOnePlace == 0;
      if (!makes_steps_) add_trait(trait::kUnmodelledOrder);
    }
    if (makes_steps_) step(function.access == Access::write ? Op::libc_write : Op::libc_read);
    use(function.state, function.access, function.hazard == Hazard::state);
    if (function.reads_environment) use(LibcState::environment, Access::read, true);
  }

  template <class Result>
  Result finish(Result result) {
    if constexpr (std::is_same_v<Result, Word>) {
      if (task_ == nullptr || function_.result_bytes == 0 || result == 0) return result;
      if (function_.hazard == Hazard::result)
        access(reinterpret_cast<const void*>(result), function_.result_bytes, Access::write);
      if (makes_steps_) step(Op::libc_read);
    }
    return result;
  }

  /// getenv. It has two halves, since setenv may free the list that it has begun to search.
  char* look_up(const char* name) {
    char* const* const variables = environ;
    if (makes_steps_ && !is_first_environment(variables)) step(Op::libc_read);
    return *name != '\0' ? find_variable(variables, name) : nullptr;
  }

 private:
  void step(Op op) {
    ++this_run().steps_on_system_state;
    perform(*task_, {op, &object_for(function_.state), code_});
  }

  void use(LibcState state, Access how, bool can_race) {
    if (!makes_steps_) {
      note_untraced_use(*task_, Untraced::libc, raw(state), how);
    } else if (state != function_.state) {
      record_also(*task_, object_for(state), how);
    }
    // glibc does not export its other variables, so the engine's object stands for them.
    if (can_race && is_varied_)
      access(state == LibcState::environment ? static_cast<void*>(&environ) : &object_for(state), 1, how);
  }

  void access(const void* bytes, std::size_t size, Access how) {
    if (is_varied_ && worker.observer != nullptr)
      worker.observer->on_transfer(*task_, code_, bytes, size, how);
  }

  LibcFunction function_;
  Code code_;
  Task* task_;
  bool is_varied_ = false;
  bool makes_steps_ = false;
};

constexpr LibcFunction changes(LibcState state) { return {state}; }
constexpr LibcFunction locks(LibcState state) { return {state, Access::write, Hazard::none}; }
constexpr LibcFunction fills(LibcState state, std::size_t bytes) {
  return {state, Access::write, Hazard::result, bytes};
}
constexpr LibcFunction reading_environment(LibcFunction function) {
  function.reads_environment = true;
  return function;
}

constexpr LibcFunction kReadsEnvironment{LibcState::environment, Access::read};
/// Those that end in _r look at TZ only the first time.
constexpr LibcFunction kReadsTimeZone{LibcState::time_zone, Access::read, Hazard::none};
constexpr LibcFunction kSetsTimeZone = reading_environment(locks(LibcState::time_zone));
/// Every call of localeconv writes the same values, unless the locale has changed.
constexpr LibcFunction kReadsLocale{LibcState::locale, Access::read};

constexpr std::size_t kDateTextBytes = 26;

}  // namespace

// NOLINTBEGIN(bugprone-macro-parentheses)
#define REWEAVE_LIBC_CALL(name, Result, parameters, arguments, function)     \
  REWEAVE_INTERPOSER Result reweave_##name parameters REWEAVE_SYMBOL(#name); \
  Result reweave_##name parameters {                                         \
    using enum LibcState;                                                    \
    LibcCall call(function, REWEAVE_CALLER);                                 \
    return call.finish(REAL_AS(reweave_##name, #name) arguments);            \
  }
// NOLINTEND(bugprone-macro-parentheses)

#define REWEAVE_HIDDEN_STATE_AS(name, Result, function)                                           \
  REWEAVE_LIBC_CALL(name, Result, (Word first, Word second, Word third, Word fourth, Word fifth), \
                    (first, second, third, fourth, fifth), function)
#define REWEAVE_HIDDEN_STATE(name, function) REWEAVE_HIDDEN_STATE_AS(name, Word, function)

REWEAVE_HIDDEN_STATE(clearenv, changes(environment))
REWEAVE_HIDDEN_STATE(putenv, changes(environment))
REWEAVE_HIDDEN_STATE(setenv, changes(environment))
REWEAVE_HIDDEN_STATE(unsetenv, changes(environment))
REWEAVE_HIDDEN_STATE(getaddrinfo, kReadsEnvironment)

REWEAVE_HIDDEN_STATE(asctime, fills(calendar, kDateTextBytes))
REWEAVE_HIDDEN_STATE(ctime, reading_environment(fills(calendar, kDateTextBytes)))
REWEAVE_HIDDEN_STATE(getdate, reading_environment(fills(calendar, sizeof(tm))))
REWEAVE_HIDDEN_STATE(gmtime, fills(calendar, sizeof(tm)))
REWEAVE_HIDDEN_STATE(localtime, reading_environment(fills(calendar, sizeof(tm))))
REWEAVE_HIDDEN_STATE(tzset, kSetsTimeZone)
REWEAVE_HIDDEN_STATE(mktime, kSetsTimeZone)
REWEAVE_HIDDEN_STATE(timelocal, kSetsTimeZone)
REWEAVE_HIDDEN_STATE(ctime_r, kReadsTimeZone)
REWEAVE_HIDDEN_STATE(localtime_r, kReadsTimeZone)

REWEAVE_HIDDEN_STATE(rand, locks(random))
REWEAVE_HIDDEN_STATE(random, locks(random))
REWEAVE_HIDDEN_STATE(srand, locks(random))
REWEAVE_HIDDEN_STATE(srandom, locks(random))
REWEAVE_HIDDEN_STATE(initstate, locks(random))
REWEAVE_HIDDEN_STATE(setstate, locks(random))
REWEAVE_HIDDEN_STATE_AS(drand48, double, changes(random48))
REWEAVE_HIDDEN_STATE(lrand48, changes(random48))
REWEAVE_HIDDEN_STATE(mrand48, changes(random48))
REWEAVE_HIDDEN_STATE(srand48, changes(random48))
REWEAVE_HIDDEN_STATE(seed48, changes(random48))
REWEAVE_HIDDEN_STATE(lcong48, changes(random48))

REWEAVE_HIDDEN_STATE(getlogin, fills(users, 1))
REWEAVE_HIDDEN_STATE(getpwent, fills(users, sizeof(passwd)))
REWEAVE_HIDDEN_STATE(getpwnam, fills(users, sizeof(passwd)))
REWEAVE_HIDDEN_STATE(getpwuid, fills(users, sizeof(passwd)))
REWEAVE_HIDDEN_STATE(setpwent, locks(users))
REWEAVE_HIDDEN_STATE(endpwent, locks(users))
REWEAVE_HIDDEN_STATE(getgrent, fills(groups, sizeof(group)))
REWEAVE_HIDDEN_STATE(getgrgid, fills(groups, sizeof(group)))
REWEAVE_HIDDEN_STATE(getgrnam, fills(groups, sizeof(group)))
REWEAVE_HIDDEN_STATE(setgrent, locks(groups))
REWEAVE_HIDDEN_STATE(endgrent, locks(groups))

REWEAVE_HIDDEN_STATE(gethostbyaddr, fills(network, sizeof(hostent)))
REWEAVE_HIDDEN_STATE(gethostbyname, fills(network, sizeof(hostent)))
REWEAVE_HIDDEN_STATE(gethostbyname2, fills(network, sizeof(hostent)))
REWEAVE_HIDDEN_STATE(gethostent, fills(network, sizeof(hostent)))
REWEAVE_HIDDEN_STATE(getnetbyaddr, fills(network, sizeof(netent)))
REWEAVE_HIDDEN_STATE(getnetbyname, fills(network, sizeof(netent)))
REWEAVE_HIDDEN_STATE(getnetent, fills(network, sizeof(netent)))
REWEAVE_HIDDEN_STATE(getprotobyname, fills(network, sizeof(protoent)))
REWEAVE_HIDDEN_STATE(getprotobynumber, fills(network, sizeof(protoent)))
REWEAVE_HIDDEN_STATE(getprotoent, fills(network, sizeof(protoent)))
REWEAVE_HIDDEN_STATE(getservbyname, fills(network, sizeof(servent)))
REWEAVE_HIDDEN_STATE(getservbyport, fills(network, sizeof(servent)))
REWEAVE_HIDDEN_STATE(getservent, fills(network, sizeof(servent)))

REWEAVE_HIDDEN_STATE(getutxent, fills(logins, 1))
REWEAVE_HIDDEN_STATE(getutxid, fills(logins, 1))
REWEAVE_HIDDEN_STATE(getutxline, fills(logins, 1))
REWEAVE_HIDDEN_STATE(pututxline, locks(logins))
REWEAVE_HIDDEN_STATE(setutxent, locks(logins))
REWEAVE_HIDDEN_STATE(endutxent, locks(logins))

REWEAVE_HIDDEN_STATE(strtok, changes(tokens))
REWEAVE_HIDDEN_STATE(getopt, changes(options))
REWEAVE_HIDDEN_STATE(getopt_long, changes(options))
REWEAVE_HIDDEN_STATE(getopt_long_only, changes(options))
REWEAVE_HIDDEN_STATE(hcreate, changes(hash_table))
REWEAVE_HIDDEN_STATE(hdestroy, changes(hash_table))
REWEAVE_HIDDEN_STATE(l64a, fills(text, 1))
REWEAVE_HIDDEN_STATE(ptsname, fills(text, 1))
REWEAVE_HIDDEN_STATE(ttyname, fills(text, 1))
REWEAVE_LIBC_CALL(ecvt, Word, (double value, int digits, int* point, int* sign), (value, digits, point, sign),
                  fills(text, 1))
REWEAVE_LIBC_CALL(fcvt, Word, (double value, int digits, int* point, int* sign), (value, digits, point, sign),
                  fills(text, 1))
REWEAVE_HIDDEN_STATE(localeconv, kReadsLocale)
REWEAVE_HIDDEN_STATE(nl_langinfo, kReadsLocale)

// What these do depends on an argument. hsearch takes a structure of two words, and then whether to add it.
REWEAVE_HIDDEN_STATE(setlocale, second != 0 ? changes(locale) : kReadsLocale)
// Not tmpnam: the linker would warn of it in every program that is linked with this library.
REWEAVE_HIDDEN_STATE(hsearch,
                     (LibcFunction{hash_table, static_cast<int>(third) != 0 ? Access::write : Access::read}))

}  // namespace reweave::engine

REWEAVE_INTERPOSER char* getenv(const char* name) noexcept {
  reweave::engine::LibcCall call(reweave::engine::kReadsEnvironment, REWEAVE_CALLER);
  char* const value = call.look_up(name);
  // Boost.Test's crash handler jumps to the main thread's stack from whichever thread crashed, and both then
  // run on it.
  const bool is_for_boost = value == nullptr && reweave::engine::current_task() != nullptr &&
                            std::string_view(name) == "BOOST_TEST_CATCH_SYSTEM_ERRORS";
  return is_for_boost ? const_cast<char*>("no") : value;
}

REWEAVE_INTERPOSER char* secure_getenv(const char* name) noexcept {
  if (getauxval(AT_SECURE) != 0) return nullptr;
  return reweave::engine::LibcCall(reweave::engine::kReadsEnvironment, REWEAVE_CALLER).look_up(name);
}
