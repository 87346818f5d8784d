// Turns the errors of the C interface into the program's own exceptions.
#pragma once

#include <new>
#include <stdexcept>
#include <string>
#include <system_error>

#include "reweave/detail/abi.h"
#include "reweave/detail/base.h"

namespace reweave {

/// A call that breaks this library's rules, such as closing a channel twice. In a bubble, one that is not
/// caught is a `failure`.
class REWEAVE_API UsageError : public std::logic_error {
 public:
  using std::logic_error::logic_error;
};

/// What check and fail throw outside a bubble.
class REWEAVE_API CheckFailed : public std::logic_error {
 public:
  using std::logic_error::logic_error;
};

namespace detail {

// One program may have files of both kinds, so the two definitions need different linker names.
#ifdef __cpp_exceptions
inline namespace with_exceptions {

[[noreturn, gnu::cold, gnu::noinline]] inline void throw_error(const reweave_error* error) {
  const reweave_error_kind kind = error->kind;
  const int number = error->number;
  const std::string message(from_c(error->message));
  reweave_error_free(error);
  if (kind == reweave_error_usage) throw UsageError(message);
  if (kind == reweave_error_check_failed) throw CheckFailed(message);
  if (kind == reweave_error_no_memory) throw std::bad_alloc();
  throw std::system_error(number, std::generic_category());
}

}  // namespace with_exceptions
#else
inline namespace without_exceptions {

/// Nothing could catch an exception, so this ends as an uncaught one would.
[[noreturn, gnu::cold, gnu::noinline]] inline void throw_error(const reweave_error* error) {
  reweave_fail_run(error->message);
}

}  // namespace without_exceptions
#endif

REWEAVE_INLINE void throw_if(const reweave_error* error) {
  if (error != nullptr) [[unlikely]]
    throw_error(error);
}

}  // namespace detail
}  // namespace reweave
