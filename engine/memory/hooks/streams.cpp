// Interposes the functions that format text, or move it between a stream and the program's memory.
#include <printf.h>

#include <array>
#include <cstdarg>
#include <cstdio>
#include <cstring>
#include <string_view>

#include "engine/memory/hooks/library_call.h"

namespace reweave::engine::memory {
namespace {

using List = std::va_list;

/// Whether the format has a `%.Ns`. Such a string need not be terminated, or be read at all.
bool limits_a_string(std::string_view format) {
  for (Size at = format.find('.'); at != std::string_view::npos; at = format.find('.', at)) {
    at = format.find_first_not_of("0123456789*$l", at + 1);
    if (at != std::string_view::npos && format[at] == 's') return true;
  }
  return false;
}

void read_format(const Accesses& it, Chars format, List list) {
  if (format == nullptr || limits_a_string({format, it.read_string(format) - 1})) return;
  constexpr int kUnknown = PA_LAST;
  std::array<int, 32> types{};
  types.fill(kUnknown);
  parse_printf_format(format, types.size(), types.data());
  List rest;
  va_copy(rest, list);
  for (const int type : types) {
    if ((type & ~PA_FLAG_MASK) >= kUnknown) break;
    if (type == (PA_DOUBLE | PA_FLAG_LONG_DOUBLE)) {  // NOLINT(bugprone-branch-clone)
      va_arg(rest, long double);
    } else if (type == PA_DOUBLE) {
      va_arg(rest, double);
    } else if (Chars word = va_arg(rest, Chars); type == PA_STRING && word != nullptr) {
      it.read_string(word);
    }
  }
  va_end(rest);
}

void write_text(const Accesses& it, Chars to, int length, Size room = SIZE_MAX) {
  if (length >= 0) it.write(to, std::min(static_cast<Size>(length) + 1, room));
}

}  // namespace

/// Defines both forms of a function of printf's family. Its last named parameter is `format`.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define REWEAVE_FORMAT_HOOKS(name, with_list, parameters, arguments, after)                  \
  REWEAVE_LIBRARY_HOOK(with_list, with_list, int, (REWEAVE_LIST parameters, List list),      \
                       (REWEAVE_LIST arguments, list), read_format(it, format, list), after) \
  REWEAVE_INTERPOSER int hook_##name(REWEAVE_LIST parameters, ...) REWEAVE_SYMBOL(#name);    \
  int hook_##name(REWEAVE_LIST parameters, ...) {                                            \
    List list;                                                                               \
    va_start(list, format);                                                                  \
    const int result = watch_##with_list(REWEAVE_LIST arguments, list, REWEAVE_CALL);        \
    va_end(list);                                                                            \
    return result;                                                                           \
  }
// NOLINTEND(bugprone-macro-parentheses)

REWEAVE_FORMAT_HOOKS(printf, vprintf, (Chars format), (format), )
REWEAVE_FORMAT_HOOKS(fprintf, vfprintf, (FILE * file, Chars format), (file, format), )
REWEAVE_FORMAT_HOOKS(sprintf, vsprintf, (Chars to, Chars format), (to, format), write_text(it, to, result))
REWEAVE_FORMAT_HOOKS(snprintf, vsnprintf, (Chars to, Size size, Chars format), (to, size, format),
                     write_text(it, to, result, size))

// What _FORTIFY_SOURCE calls.
REWEAVE_FORMAT_HOOKS(__printf_chk, __vprintf_chk, (int level, Chars format), (level, format), )
REWEAVE_FORMAT_HOOKS(__fprintf_chk, __vfprintf_chk, (FILE * file, int level, Chars format),
                     (file, level, format), )
REWEAVE_FORMAT_HOOKS(__sprintf_chk, __vsprintf_chk, (Chars to, int level, Size room, Chars format),
                     (to, level, room, format), write_text(it, to, result))
REWEAVE_FORMAT_HOOKS(__snprintf_chk, __vsnprintf_chk,
                     (Chars to, Size size, int level, Size room, Chars format),
                     (to, size, level, room, format), write_text(it, to, result, size))

REWEAVE_STRING_HOOK(puts, int, (Chars text), (text), it.read_string(text))
REWEAVE_STRING_HOOK(fputs, int, (Chars text, FILE* file), (text, file), it.read_string(text))
REWEAVE_STRING_HOOK(fwrite, Size, (Chars from, Size size, Size count, FILE* file), (from, size, count, file),
                    it.read(from, size* count))
REWEAVE_LIBRARY_HOOK(fread, fread, Size, (Chars to, Size size, Size count, FILE* file),
                     (to, size, count, file), , it.write(to, size* result))
REWEAVE_LIBRARY_HOOK(fgets, fgets, char*, (Chars to, int size, FILE* file), (to, size, file), ,
                     it.write(to, result != nullptr ? std::strlen(to) + 1 : 0))

}  // namespace reweave::engine::memory
