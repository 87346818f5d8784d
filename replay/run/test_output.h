// What GoogleTest, Catch2, doctest and Boost.Test say in a run's output, with their usual reporters.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

namespace reweave::replay {

struct FailedAssertion {
  std::size_t offset = 0;  ///< Of its first line, in the output.
  std::string place;       ///< Such as "pool_test.cpp:12". Empty if the framework gives none.
  std::string message;
};

/// Leaves out a framework's report of a signal, and failures that it says were expected.
std::optional<FailedAssertion> first_failed_assertion(std::string_view output);

/// Whether the framework's own signal handler has reported a crash or a timeout.
bool reports_caught_signal(std::string_view output);

/// Whether the framework's summary counts no test at all.
bool ran_no_test(std::string_view output);

/// Whether that summary counts only skipped tests.
bool skipped_every_test(std::string_view output);

}  // namespace reweave::replay
