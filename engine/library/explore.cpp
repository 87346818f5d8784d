// reweave::explore: names the call, and decides who supervises it.
#include <charconv>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <mutex>

#include "engine/core/ending.h"
#include "engine/core/log.h"
#include "engine/kernel/host/role.h"
#include "engine/library/body.h"
#include "engine/library/boundary.h"
#include "engine/library/process.h"
#include "engine/library/supervisor.h"
#include "engine/protocol/explore_call.h"

namespace reweave::engine {
namespace {

/// What a test framework says of the test that is running: see reweave_enter_test.
struct Framework {
  std::string name;
  std::string argument;
  void (*prepare_worker)() = nullptr;
};

struct Names {
  std::mutex mutex;
  Framework framework;
  std::map<std::string, unsigned> calls;

  /// Never destroyed, since a static's destructor may call explore.
  static Names& get() {
    static auto* const kNames = new Names;
    return *kNames;
  }
};

/// Returns the key of this call, and the framework as it is now.
std::pair<std::string, Framework> name_call(const reweave_options& options, const reweave_location& where) {
  Names& names = Names::get();
  const std::lock_guard lock(names.mutex);
  std::string key(options.name.size != 0 ? detail::from_c(options.name) : names.framework.name);
  if (key.empty()) key = std::string(file_name(where)) + ":" + std::to_string(where.line);
  if (const unsigned ordinal = ++names.calls[key]; ordinal > 1) key += " #" + std::to_string(ordinal);
  return {key, names.framework};
}

std::vector<std::string> flags_of(const reweave_options& options) {
  const auto time = [](std::int64_t span) { return std::to_string(span) + "ns"; };
  std::vector<std::string> flags;
  const auto add = [&flags](const char* flag, std::string_view value) {
    flags.push_back(flag + std::string(value));
  };
  add("--runs=", std::to_string(options.runs));
  add("--jobs=", std::to_string(options.jobs));
  add("--strategy=", name_of(Strategy{options.strategy}));
  add("--clock=", name_of(Clock{options.clock}));
  add("--races=", name_of(Races{options.races}));
  add("--hang-timeout=", time(options.hang_timeout));
  add("--max-steps=", std::to_string(options.max_steps));
  if (options.seed) add("--seed=", std::to_string(*options.seed));
  if (options.time) add("--time=", time(*options.time));
  if (options.max_preemptions) add("--max-preemptions=", std::to_string(*options.max_preemptions));
  if (options.max_spurious_wakeups) {
    add("--max-spurious-wakeups=", std::to_string(*options.max_spurious_wakeups));
  }
  if (options.max_late_timers) add("--max-late-timers=", std::to_string(*options.max_late_timers));
  if (options.max_late != 0) add("--max-late=", time(options.max_late));
  if (Memory{options.memory} == Memory::sc) add("--memory=", "sc");
  if (options.with.size != 0) add("--with=", detail::from_c(options.with));
  if (options.without.size != 0) add("--without=", detail::from_c(options.without));
  if (options.archive.size != 0) add("--archive=", detail::from_c(options.archive));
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

Result run_campaign(const ExploreCall& call, const TestCall& test_call, int supervisor) {
  Answer answer = ask(call, test_call, supervisor);
  if (!answer.wrong_call.empty()) misuse("reweave::explore: " + answer.wrong_call);
  return std::move(answer.result);
}

Result explore_test(const reweave_test& test, const reweave_options& options, const reweave_location& where) {
  if (is_worker() && serves_whole_program()) {
    add_note(NoteKind::cause, Topic::calls_explore);
    end_run(Ending::uses_library);
  }
  if (is_worker()) misuse("reweave::explore was called within reweave::explore; bubbles do not nest");

  const auto [key, framework] = name_call(options, where);
  const TestCall test_call{&test, framework.prepare_worker, options.isolate};
  const std::string_view wanted = variable(kTestVariable);
  try {
    check_link_order();
    if (wanted == key) {
      if (const std::string path(variable(kDirectVariable)); !path.empty()) run_directly(path, test_call);
      if (const int socket = offer_to_supervisor(); socket >= 0) serve_and_exit(socket, test_call);
    }
    if (!variable(kSkipVariable).empty()) return skip(key);
    ExploreCall call{key, first_directory(), own_command(), flags_of(options), test.generates_input};
    if (!framework.argument.empty()) call.command.push_back(framework.argument);
    return run_campaign(call, test_call, inherited_control());
  } catch (const std::runtime_error& error) {
    return {.report = "INCONCLUSIVE in " + key + ": " + error.what() + "\n", .message = error.what()};
  }
}

/// A result in its C form, with the strings that it points into.
class OwnedResult : public reweave_result {
 public:
  explicit OwnedResult(Result result) : reweave_result{}, result_(std::move(result)) {
    for (const std::string& remark : result_.remarks) remarks_.push_back(detail::to_c(remark));
    static_cast<reweave_result&>(*this) = {.verdict = raw(result_.verdict),
                                           .runs = result_.runs,
                                           .id = detail::to_c(result_.id),
                                           .report = detail::to_c(result_.report),
                                           .message = detail::to_c(result_.message),
                                           .input = detail::to_c(result_.input),
                                           .remarks = remarks_.data(),
                                           .remark_count = remarks_.size(),
                                           .seed = result_.seed,
                                           .steps = result_.steps,
                                           .preemptions = result_.preemptions,
                                           .tasks = result_.tasks,
                                           .trace_hash = result_.trace_hash,
                                           .exhausted = result_.exhausted,
                                           .reproducible = result_.reproducible};
  }
  OwnedResult(const OwnedResult&) = delete;
  OwnedResult& operator=(const OwnedResult&) = delete;

 private:
  Result result_;
  std::vector<reweave_string> remarks_;
};

}  // namespace
}  // namespace reweave::engine

using namespace reweave;
using namespace reweave::engine;

const reweave_error* reweave_explore(const reweave_test* test, const reweave_options* options,
                                     reweave_location where, const reweave_result** result) try {
  *result = new OwnedResult(explore_test(*test, *options, where));
  return nullptr;
} catch (const std::exception& error) {
  return to_c(error);
}

void reweave_result_free(const reweave_result* result) { delete static_cast<const OwnedResult*>(result); }

reweave_string reweave_verdict_name(std::uint8_t verdict) { return detail::to_c(name_of(Verdict{verdict})); }

const reweave_error* reweave_enter_test(reweave_string name, reweave_string argument,
                                        void (*prepare_worker)()) try {
  // Under `reweave run` the framework's own thread is a task, and taking the mutex must not be a step of it.
  const Uncontrolled uncontrolled;
  Names& names = Names::get();
  const std::lock_guard lock(names.mutex);
  names.framework = {std::string(detail::from_c(name)), std::string(detail::from_c(argument)),
                     prepare_worker};
  names.calls.erase(names.framework.name);
  return nullptr;
} catch (const std::exception& error) {
  return to_c(error);
}
