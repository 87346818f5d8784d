// What the library's tests share. A test named RowN_... is that scenario of docs/go.md.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <reweave/reweave.h>

#include <chrono>
#include <functional>
#include <set>
#include <string>
#include <thread>

namespace bubbles {

using namespace std::chrono_literals;
using namespace reweave;  // NOLINT(google-build-using-namespace)
using std::this_thread::sleep_for;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using Nanoseconds = std::chrono::nanoseconds;

inline constexpr Time kStart{946'684'800s};

inline Nanoseconds elapsed() { return Time::clock::now() - kStart; }

/// For a body that is expected to hang.
inline const Options kShortHangTimeout{.hang_timeout = 50ms};
/// For a body that real threads take part in, on a machine that may be busy.
inline Options with_outside(std::function<void()> setup) {
  return {.runs = 20, .hang_timeout = 30s, .setup = std::move(setup)};
}

/// All that `body` returns under any schedule tried. Every run must pass.
std::set<std::string> outcomes(const std::function<std::string()>& body, const Options& options = {});

/// The message of the UsageError that `action` throws.
std::string usage_error(const std::function<void()>& action);

/// Runs `action` on a real thread of the worker, and waits for it. The options must have `setup =
/// serve_outside`.
void outside(std::function<void()> action);
void serve_outside();

MATCHER_P2(EndsIn, verdict, words, "") {  // NOLINT
  return arg.verdict == verdict && arg.reproducible && arg.report.find(words) != std::string::npos;
}

template <class T>
bool is_ready(const Chan<T>& channel) {
  return select(on_recv(channel), otherwise()) == 0;
}

}  // namespace bubbles
