// Makes an uncaught exception the message of a run's failure, which would otherwise be just SIGABRT. Only the
// program's own C++ runtime knows that exception, so this cannot be left to the engine.
#pragma once

#include <exception>
#include <string>
#include <typeinfo>

#include "reweave/detail/base.h"

namespace reweave::detail {

// From the Itanium C++ ABI. Including <cxxabi.h> would take the global name `abi` from the user.
REWEAVE_API std::type_info* current_exception_type() noexcept asm("__cxa_current_exception_type");
REWEAVE_API char* demangle(const char* name, char* buffer, std::size_t* size,
                           int* status) asm("__cxa_demangle");

inline std::string describe_termination() {
  const std::type_info* type = current_exception_type();
  if (type == nullptr) return "std::terminate was called, as it is when a joinable std::thread is destroyed";
  const char* readable = demangle(type->name(), nullptr, nullptr, nullptr);
  std::string text = std::string("uncaught exception ") + (readable != nullptr ? readable : type->name());
#ifdef __cpp_exceptions
  try {
    throw;
  } catch (const std::exception& error) {
    return text + ": " + error.what();
  } catch (...) {
    return text;
  }
#else
  return text;
#endif
}

inline std::terminate_handler default_terminate_handler() {
#ifdef __GLIBCXX__
  return __gnu_cxx::__verbose_terminate_handler;
#else
  // libc++abi has no name for its default, but installs it in place of null.
  return std::set_terminate(std::set_terminate(nullptr));
#endif
}

/// For a worker. A handler that the program has installed stays.
inline void report_uncaught_exceptions() {
  if (std::get_terminate() != default_terminate_handler()) return;
  std::set_terminate([] {
    if (!reweave_in_bubble()) default_terminate_handler()();
    reweave_fail_run(to_c(describe_termination()));
  });
}

}  // namespace reweave::detail
