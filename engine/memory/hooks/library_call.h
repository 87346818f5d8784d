// Interposing a library's function whose accesses the compiler does not see. Each is defined under a name of
// its own, because the headers declare some of them as overloads. In a plain build they only pass the call
// on.
#pragma once

#include <algorithm>
#include <cstring>

#include "engine/core/state.h"
#include "engine/memory/access.h"
#include "engine/memory/call_site.h"
#include "engine/memory/detector.h"
#include "engine/memory/globals.h"
#include "engine/platform/real.h"

namespace reweave::engine::memory {

using Size = std::size_t;
using Chars = const char*;

/// The accesses of one call. Each may be a switch point, so they are noted before they are made if possible.
class Accesses {
 public:
  Accesses(TaskState& self, Code code) : self_(&self), code_(code) {}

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
    prefetch_cells(first, most);
    prefetch_cells(second, most);
    std::size_t same = 0;
    while (!ends_at_null && most - same >= kGranule && word_at(first + same) == word_at(second + same))
      same += kGranule;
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
  static std::uint64_t word_at(const char* bytes) {
    std::uint64_t word = 0;
    std::memcpy(&word, bytes, sizeof word);
    return word;
  }

  /// Keys are short, and seldom in the caches.
  [[gnu::always_inline]] static void prefetch_cells(const char* bytes, std::size_t size) {
    const Cell* first = &peek_cell(reinterpret_cast<std::uintptr_t>(bytes));
    for (std::size_t at = 0; at <= std::min<std::size_t>(size / kGranule, 6); at += 2)
      __builtin_prefetch(first + at);
  }

  static std::size_t length(const char* text, std::size_t most) { return REAL(strnlen)(text, most); }

  void note(const void* address, std::size_t size, Record kind) const {
    --self_->fast_accesses;
    access_range(*self_, reinterpret_cast<std::uintptr_t>(address), size, kind, code_);
  }

  TaskState* self_;
  Code code_;
};

}  // namespace reweave::engine::memory

#define REWEAVE_LIST(...) __VA_ARGS__

/// Defines `symbol` to call `real`. If instrumented code called it, the statements `before` and `after` run
/// with the call's Accesses as `it`; `after` also has its `result`.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define REWEAVE_LIBRARY_HOOK(symbol, real, Result, parameters, arguments, before, after)         \
  REWEAVE_INTERPOSER Result hook_##symbol parameters REWEAVE_SYMBOL(#symbol);                    \
  [[gnu::noinline]] static Result watch_##symbol(REWEAVE_LIST parameters, CallFrame call) {      \
    if (original_of<hook_##symbol> == nullptr)                                                   \
      original_of<hook_##symbol> = reinterpret_cast<decltype(&hook_##symbol)>(find_next(#real)); \
    TaskState* self = task_state_if_enabled();                                                   \
    const Code code = self != nullptr ? instrumented_site(*self, call) : nullptr;                \
    if (code == nullptr) return original_of<hook_##symbol> arguments;                            \
    const Accesses it(*self, code);                                                              \
    before;                                                                                      \
    auto result = original_of<hook_##symbol> arguments;                                          \
    after;                                                                                       \
    return result;                                                                               \
  }                                                                                              \
  Result hook_##symbol parameters {                                                              \
    if (task_state_if_enabled() != nullptr || original_of<hook_##symbol> == nullptr)             \
      return watch_##symbol(REWEAVE_LIST arguments, REWEAVE_CALL);                               \
    return original_of<hook_##symbol> arguments;                                                 \
  }
// NOLINTEND(bugprone-macro-parentheses)

/// For a function whose accesses follow from its arguments.
#define REWEAVE_STRING_HOOK_AS(...) REWEAVE_LIBRARY_HOOK(__VA_ARGS__, )
#define REWEAVE_STRING_HOOK(symbol, ...) REWEAVE_STRING_HOOK_AS(symbol, symbol, __VA_ARGS__)
