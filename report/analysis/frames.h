// Stacks in the user's terms.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "recorder/model/trace.h"
#include "report/analysis/moment.h"

namespace reweave::report {

struct Frame {
  enum class Owner : std::uint8_t {
    runtime,  ///< reweave, or the standard library.
    library,
    user,
  };

  Owner owner = Owner::runtime;
  recorder::Address address = 0;
  std::string function;
  std::string file;  ///< The whole path, or empty if there is no debug information.
  std::uint32_t line = 0;
  std::string source;
  /// "shop.cpp:33", or else module and offset, as in "libleveldb.so.1d+0x2f1a3". Empty if nothing is known.
  std::string where;
};

/// Whether it is one of a test framework's layers around a test.
bool is_framework_function(std::string_view name);

/// The innermost function of the user's that a library or a std::function has called, as a thread pool, an
/// event loop or a coroutine's executor does.
struct Job {
  Frame frame;
  std::string executor;   ///< The user's line that runs such jobs, as Frame::where.
  std::string posted_at;  ///< Empty if that is not known.

  /// Such as "session", or "lambda of line 47".
  [[nodiscard]] std::string name() const;
};

/// A stack with the runtime's frames folded away, innermost first.
struct Backtrace {
  std::vector<Frame> frames;
  /// The function that the user's innermost frame called, such as "std::future::get". May be empty.
  std::string call;
  std::optional<Job> job;

  /// The user's innermost frame, or else the innermost one, or else an empty frame.
  [[nodiscard]] const Frame& place() const;
  [[nodiscard]] const Frame& innermost() const;
};

/// Whether a job made the step itself, and not a library that it called.
inline bool is_direct_step_of_job(const Backtrace& backtrace) {
  return backtrace.job && backtrace.innermost().owner == Frame::Owner::user;
}

/// Builds each distinct backtrace once. The references that it returns live as long as it does.
class Backtraces {
 public:
  explicit Backtraces(const recorder::Trace& trace) : trace_(&trace) {}

  /// Falls back on the site, if there is no stack.
  const Backtrace& of(StackId stack, SiteId site = SiteId::none);
  const Backtrace& of(const Moment& moment) { return of(moment.stack, moment.site); }

  [[nodiscard]] Backtrace fold(const recorder::Stack& stack) const;

 private:
  void append_frames(recorder::Address address, std::vector<Frame>& frames) const;

  const recorder::Trace* trace_;
  std::map<std::pair<StackId, SiteId>, Backtrace> folded_;
};

}  // namespace reweave::report
