// Interposes memcpy and its relatives.
#include "engine/memory/hooks/library_call.h"

namespace reweave::engine::memory {

/// The result of a function that has none.
using Unused = long;

/// With the form that _FORTIFY_SOURCE calls, which is also told the room at `to`.
#define REWEAVE_CHECKED_HOOK(name, parameters, arguments, accesses)                \
  REWEAVE_STRING_HOOK(name, char*, parameters, arguments, accesses)                \
  REWEAVE_STRING_HOOK(__##name##_chk, char*, (REWEAVE_LIST parameters, Size room), \
                      (REWEAVE_LIST arguments, room), accesses)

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

REWEAVE_STRING_HOOK(bzero, Unused, (Chars to, Size size), (to, size), it.write(to, size))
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
REWEAVE_STRING_HOOK(strndup, char*, (Chars text, Size size), (text, size), it.read_string(text, size))
REWEAVE_LIBRARY_HOOK(strstr, strstr, char*, (Chars text, Chars part), (text, part),
                     const Size length = it.read_string(part) - 1,
                     it.read_string(text, result != nullptr ? result - text + length : SIZE_MAX))
REWEAVE_STRING_HOOK(qsort, Unused, (Chars items, Size count, Size size, void* compare),
                    (items, count, size, compare), it.write(items, count > 1 ? count * size : 0))

// What clang calls from version 16 on.
REWEAVE_STRING_HOOK_AS(__tsan_memcpy, memcpy, char*, (Chars to, Chars from, Size size), (to, from, size),
                       it.copy(to, from, size))
REWEAVE_STRING_HOOK_AS(__tsan_memmove, memmove, char*, (Chars to, Chars from, Size size), (to, from, size),
                       it.copy(to, from, size))
REWEAVE_STRING_HOOK_AS(__tsan_memset, memset, char*, (Chars to, int byte, Size size), (to, byte, size),
                       it.write(to, size))

}  // namespace reweave::engine::memory
