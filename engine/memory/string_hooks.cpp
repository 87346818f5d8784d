// Interposes memcpy and its relatives, whose accesses the compiler does not see. Each is defined under a name
// of its own, because the headers declare some of them as overloads. In a plain build they only pass the call
// on.
#include <algorithm>

#include "engine/core/real.h"
#include "engine/memory/access.h"
#include "engine/memory/detector.h"
#include "engine/memory/libstdcxx.h"

namespace reweave::engine::memory {
namespace {

/// The accesses of one call. They are noted before they are made, since each may be a switch point.
class Accesses {
 public:
  Accesses(Actor& actor, Code code) : actor_(&actor), code_(code) {}

  void read(const void* address, std::size_t size) const { note(address, size, kRead); }
  void write(const void* address, std::size_t size) const { note(address, size, kWrite); }

  void copy(const void* to, const void* from, std::size_t size) const {
    read(from, size);
    write(to, size);
  }

  /// Returns how many bytes were read: up to and including the terminator, but at most `most`.
  std::size_t read_string(const char* text, std::size_t most = SIZE_MAX) const {  // NOLINT(*-use-nodiscard)
    const std::size_t size = std::min(length(text, most) + 1, most);
    read(text, size);
    return size;
  }

  void append(const char* to, const char* from, std::size_t most) const {
    read_string(from, most);
    write(to + read_string(to) - 1, length(from, most) + 1);
  }

  /// Only the bytes up to the first difference decide a comparison.
  void compare(const char* first, const char* second, std::size_t most, bool ends_at_null) const {
    std::size_t same = 0;
    while (same < most && first[same] == second[same] && (!ends_at_null || first[same] != 0)) ++same;
    read(first, std::min(same + 1, most));
    read(second, std::min(same + 1, most));
  }

  void search(const char* text, int wanted, std::size_t most, bool ends_at_null) const {
    std::size_t at = 0;
    while (at < most && text[at] != static_cast<char>(wanted) && (!ends_at_null || text[at] != 0)) ++at;
    read(text, std::min(at + 1, most));
  }

 private:
  static std::size_t length(const char* text, std::size_t most) { return REAL(strnlen)(text, most); }

  void note(const void* address, std::size_t size, Record kind) const {
    --actor_->quick_accesses;
    access_range(*actor_, reinterpret_cast<std::uintptr_t>(address), size, kind, code_);
  }

  Actor* actor_;
  Code code_;
};

}  // namespace

// NOLINTBEGIN(bugprone-macro-parentheses)
#define REWEAVE_LIST(...) __VA_ARGS__
#define REWEAVE_STRING_HOOK_AS(symbol, real, Result, parameters, arguments, accesses) \
  static constinit void* real_##symbol = nullptr; \
  REWEAVE_INTERPOSER Result hook_##symbol parameters asm(#symbol); \
  [[gnu::noinline]] static Result watch_##symbol(REWEAVE_LIST parameters, Call call) { \
    Actor* actor = actor_if_awake(); \
    if (const Code code = actor != nullptr ? instrumented_site(*actor, call) : nullptr) { \
      const Accesses it(*actor, code); \
      accesses; \
    } \
    void* found = __atomic_load_n(&real_##symbol, __ATOMIC_RELAXED); \
    if (found == nullptr) __atomic_store_n(&real_##symbol, found = dlsym(RTLD_NEXT, #real), __ATOMIC_RELAXED); \
    return reinterpret_cast<decltype(&hook_##symbol)>(found) arguments; \
  } \
  Result hook_##symbol parameters { \
    void* found = __atomic_load_n(&real_##symbol, __ATOMIC_RELAXED); \
    if (observer != nullptr || found == nullptr) return watch_##symbol(REWEAVE_LIST arguments, REWEAVE_CALL); \
    return reinterpret_cast<decltype(&hook_##symbol)>(found) arguments; \
  }
// NOLINTEND(bugprone-macro-parentheses)

#define REWEAVE_STRING_HOOK(symbol, ...) REWEAVE_STRING_HOOK_AS(symbol, symbol, __VA_ARGS__)

/// With the form that _FORTIFY_SOURCE calls, which is also told the room at `to`.
#define REWEAVE_CHECKED_HOOK(name, parameters, arguments, accesses)                \
  REWEAVE_STRING_HOOK(name, char*, parameters, arguments, accesses)                \
  REWEAVE_STRING_HOOK(__##name##_chk, char*, (REWEAVE_LIST parameters, Size room), \
                      (REWEAVE_LIST arguments, room), accesses)

using Size = std::size_t;
using Chars = const char*;

REWEAVE_CHECKED_HOOK(memcpy, (Chars to, Chars from, Size size), (to, from, size), it.copy(to, from, size))
REWEAVE_CHECKED_HOOK(mempcpy, (Chars to, Chars from, Size size), (to, from, size), it.copy(to, from, size))
REWEAVE_CHECKED_HOOK(memmove, (Chars to, Chars from, Size size), (to, from, size), it.copy(to, from, size))
REWEAVE_CHECKED_HOOK(memset, (Chars to, int byte, Size size), (to, byte, size), it.write(to, size))
REWEAVE_CHECKED_HOOK(strcpy, (Chars to, Chars from), (to, from), it.write(to, it.read_string(from)))
REWEAVE_CHECKED_HOOK(stpcpy, (Chars to, Chars from), (to, from), it.write(to, it.read_string(from)))
REWEAVE_CHECKED_HOOK(strncpy, (Chars to, Chars from, Size size), (to, from, size),
                     (it.read_string(from, size), it.write(to, size)))
REWEAVE_CHECKED_HOOK(strcat, (Chars to, Chars from), (to, from), it.append(to, from, SIZE_MAX))
REWEAVE_CHECKED_HOOK(strncat, (Chars to, Chars from, Size size), (to, from, size), it.append(to, from, size))

REWEAVE_STRING_HOOK(bzero, void, (Chars to, Size size), (to, size), it.write(to, size))
REWEAVE_STRING_HOOK(memcmp, int, (Chars a, Chars b, Size size), (a, b, size), it.compare(a, b, size, false))
REWEAVE_STRING_HOOK(bcmp, int, (Chars a, Chars b, Size size), (a, b, size), it.compare(a, b, size, false))
REWEAVE_STRING_HOOK(strcmp, int, (Chars a, Chars b), (a, b), it.compare(a, b, SIZE_MAX, true))
REWEAVE_STRING_HOOK(strncmp, int, (Chars a, Chars b, Size size), (a, b, size), it.compare(a, b, size, true))
REWEAVE_STRING_HOOK(strlen, Size, (Chars text), (text), it.read_string(text))
REWEAVE_STRING_HOOK(strnlen, Size, (Chars text, Size size), (text, size), it.read_string(text, size))
REWEAVE_STRING_HOOK(strdup, char*, (Chars text), (text), it.read_string(text))
REWEAVE_STRING_HOOK(strrchr, char*, (Chars text, int byte), (text, byte), it.read_string(text))
REWEAVE_STRING_HOOK(strchr, char*, (Chars text, int byte), (text, byte),
                    it.search(text, byte, SIZE_MAX, true))
REWEAVE_STRING_HOOK(memchr, char*, (Chars text, int byte, Size size), (text, byte, size),
                    it.search(text, byte, size, false))

// What clang calls from version 16 on.
REWEAVE_STRING_HOOK_AS(__tsan_memcpy, memcpy, char*, (Chars to, Chars from, Size size), (to, from, size),
                       it.copy(to, from, size))
REWEAVE_STRING_HOOK_AS(__tsan_memmove, memmove, char*, (Chars to, Chars from, Size size), (to, from, size),
                       it.copy(to, from, size))
REWEAVE_STRING_HOOK_AS(__tsan_memset, memset, char*, (Chars to, int byte, Size size), (to, byte, size),
                       it.write(to, size))

}  // namespace reweave::engine::memory
