// reweave::explore: names the call, and decides who supervises it.
#include "reweave/explore.h"

#include <charconv>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <mutex>

#include "engine/core/ending.h"
#include "engine/core/log.h"
#include "engine/library/body.h"
#include "engine/library/boundary.h"
#include "engine/library/process.h"
#include "engine/library/supervisor.h"
#include "engine/protocol/call.h"
#include "engine/system/role.h"

namespace reweave::engine {
namespace {

struct Names {
  std::mutex mutex;
  detail::Framework framework;
  std::map<std::string, unsigned> calls;

  /// Never destroyed, since a static's destructor may call explore.
  static Names& get() {
    static auto* const kNames = new Names;
    return *kNames;
  }
};

/// Returns the key of this call, and the framework as it is now.
std::pair<std::string, detail::Framework> name_call(const Options& options, const Location& where) {
  Names& names = Names::get();
  const std::lock_guard lock(names.mutex);
  std::string key = !options.name.empty() ? options.name : names.framework.name;
  if (key.empty()) key = std::string(file_name(where)) + ":" + std::to_string(where.line);
  if (const unsigned ordinal = ++names.calls[key]; ordinal > 1) key += " #" + std::to_string(ordinal);
  return {key, names.framework};
}

std::vector<std::string> flags_of(const Options& options) {
  const auto time = [](Nanoseconds span) { return std::to_string(span.count()) + "ns"; };
  std::vector<std::string> flags;
  const auto add = [&flags](const char* flag, std::string_view value) {
    flags.push_back(flag + std::string(value));
  };
  add("--runs=", std::to_string(options.runs));
  add("--jobs=", std::to_string(options.jobs));
  add("--strategy=", name_of(options.strategy));
  add("--clock=", name_of(options.clock));
  add("--races=", name_of(options.races));
  add("--hang-timeout=", time(options.hang_timeout));
  add("--max-steps=", std::to_string(options.max_steps));
  if (options.seed) add("--seed=", std::to_string(*options.seed));
  if (options.time) add("--time=", time(*options.time));
  if (options.max_preemptions) add("--max-preemptions=", std::to_string(*options.max_preemptions));
  if (options.max_spurious_wakeups) {
    add("--max-spurious-wakeups=", std::to_string(*options.max_spurious_wakeups));
  }
  if (options.max_late_timers) add("--max-late-timers=", std::to_string(*options.max_late_timers));
  if (!options.archive.empty()) add("--archive=", options.archive);
  if (!options.shrink) add("--no-shrink", "");
  if (!options.history) add("--no-history", "");
  if (options.keep_going) add("--keep-going", "");
  if (options.record_all) add("--record=", "all");
  return flags;
}

/// The socket of the supervisor that started this program, or -1.
int inherited_control() {
  const std::string_view text = variable(kCallsVariable);
  int socket = -1;
  std::from_chars(text.begin(), text.end(), socket);
  return socket;
}

Result skip(const std::string& key) {
  const std::string notice = std::string(kSkipNotice) + key + "\n";
  std::fputs(("\n" + notice).c_str(), stderr);
  return {.verdict = Verdict::pass, .report = notice};
}

Result run_campaign(Call call, Subject subject, int supervisor) {
  Answer answer = ask(call, subject, supervisor);
  if (!answer.wrong_call.empty()) misuse("reweave::explore: " + answer.wrong_call);
  if (answer.second_try_runs == 0) return std::move(answer.result);
  call.isolated = subject.isolated = true;
  call.second_try_runs = answer.second_try_runs;
  Result isolated = ask(call, subject, supervisor).result;
  if (!isolated.passed() || answer.result.passed()) return isolated;
  answer.result.report.insert(
      0, "With a new process for each, " + std::to_string(isolated.runs) +
             " runs passed. So this failure seems to need state that an earlier run left in a static or a "
             "captured variable. Make that state in the body, or set Options::isolate.\n");
  return std::move(answer.result);
}

}  // namespace
}  // namespace reweave::engine

namespace reweave {

std::string_view to_string(Verdict verdict) { return name_of(verdict); }

Result detail::explore(const Test& test, const Options& options, const Location& where) {
  using namespace engine;  // NOLINT(google-build-using-namespace)
  if (is_worker() && serves_whole_program()) {
    add_note(NoteKind::cause, "the program calls reweave::explore, so only its bubbles can be run");
    end_run(Ending::uses_library);
  }
  if (is_worker()) misuse("reweave::explore was called within reweave::explore; bubbles do not nest");

  const auto [key, framework] = name_call(options, where);
  const Subject subject{&test, &options.setup, framework.prepare_worker, options.isolate};
  const std::string_view wanted = variable(kTestVariable);
  try {
    check_link_order();
    if (wanted == key) {
      if (const std::string path(variable(kDirectVariable)); !path.empty()) run_directly(path, subject);
      if (const int socket = offer_to_supervisor(); socket >= 0) serve_and_exit(socket, subject);
    }
    if (!variable(kSkipVariable).empty()) return skip(key);
    Call call{
        key, first_directory(), own_command(), flags_of(options), options.isolate, test.generates_input};
    if (!framework.argument.empty()) call.command.push_back(framework.argument);
    return run_campaign(std::move(call), subject, inherited_control());
  } catch (const std::runtime_error& error) {
    return {.report = "INCONCLUSIVE in " + key + ": " + error.what() + "\n", .message = error.what()};
  }
}

// Under `reweave run` a framework's own thread is a task, and these make no step for it.

void detail::enter_test(const Framework& framework) {
  const engine::Uncontrolled uncontrolled;
  engine::Names& names = engine::Names::get();
  const std::lock_guard lock(names.mutex);
  names.framework = framework;
  names.calls.erase(framework.name);
}

void detail::leave_test() { enter_test({}); }

}  // namespace reweave
