#include "replay/commands/debugger.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <nlohmann/json.hpp>
#include <set>

#include <map>
#include "engine/protocol/debugging.h"
#include "recorder/archive/file.h"
#include "recorder/model/error.h"
#include "recorder/symbols/provenance.h"
#include "replay/commands/gdb_modules.h"
#include "replay/run/input.h"
#include "replay/run/job.h"
#include "replay/run/processes.h"
#include "replay/run/program.h"
#include "replay/run/trial.h"
#include "report/analysis/names.h"
#include "report/analysis/processes.h"
#include "report/views/json.h"
#include "report/wording/sentences.h"
#include "report/wording/terminal.h"

namespace reweave::replay {
namespace {

using recorder::Error;
using recorder::Recording;
using report::shell_word;

constexpr std::string_view kLoader = R"(
import json, sys, types
with open(facts_path, encoding="utf-8") as file:
    facts = json.load(file)
for name, source in facts["modules"]:
    sys.modules[name] = types.ModuleType(name)
    exec(compile(source, name, "exec"), vars(sys.modules[name]))
sys.modules["reweave_commands"].start(facts)
)";

Descriptor file_with(const char* name, std::string_view text) {
  Descriptor file = memory_file(name);
  recorder::File(file.path(), O_WRONLY).write(text);
  return file;
}

Descriptor lane_for(Factory& factory, const Recording& recording) {
  Descriptor memory = memory_file("reweave lane");
  Lane* lane = map_lane(memory);
  write_trial(exact_trial(recording.run), *lane);
  lane->order.detailed = false;
  lane->order.debugged = true;
  factory.input().supply(lane->input);
  if (lane->input.rest == StandardInput::Rest::unknown) lane->input.rest = StandardInput::Rest::silence;
  lane->folder = factory.job(0).lane().folder;
  munmap(lane, sizeof(Lane));
  return memory;
}

std::string link_of(pid_t process, std::string_view name) {
  return std::filesystem::read_symlink(fmt::format("/proc/{}/{}", process, name));
}

/// The last step of a task that never reached a switch point. The watchdog stopped it, and under gdb nothing
/// will.
std::optional<std::uint64_t> endless_step(const Outcome& outcome) {
  return outcome.ending == Ending::computing ? std::optional(outcome.steps) : std::nullopt;
}

/// The task in whose process gdb first stops: the one that takes the step asked for, or else the one that
/// failed.
TaskId task_to_follow(const recorder::Run& run, const report::Names& names, StepNumber at) {
  report::MomentReader reader(run.trace);
  for (report::Moment moment; at != StepNumber::none && reader.next(moment);) {
    if (moment.step == at) return moment.event.task;
  }
  return report::failed_task(run, names);
}

/// The step before which gdb stops at first, or 0 for the end. A framework goes on after a failed assertion.
std::uint64_t step_of_failure(const recorder::Run& run) {
  const recorder::Note* cause = run.trace.note(NoteKind::cause);
  if (cause != nullptr && cause->is_assertion() && cause->task != TaskId::none) return cause->address;
  return endless_step(run.outcome).value_or(0);
}

/// The Python modules for gdb, and what they need to speak in the report's terms.
std::string facts_of(const recorder::Run& run, const DebugOptions& options) {
  const report::Names names(run.trace);
  std::vector<std::string> tasks;
  std::vector<std::uint32_t> processes;
  std::vector<std::uint32_t> parents;
  std::vector<std::string> objects;
  std::vector<std::string_view> operations;
  std::set<std::string> runtime_modules;
  for (const report::Names::Task& task : names.tasks()) {
    tasks.push_back(report::printable(task.name));
    processes.push_back(raw(task.process));
    parents.push_back(names.has(task.parent) ? raw(task.parent) : 0);
  }
  std::map<std::string, std::string> failures;
  for (const report::ChildFailure& failure : report::child_failures_in(names))
    failures.emplace(std::to_string(raw(names.tasks()[raw(failure.task)].process)),
                     report::printable(failure.text));
  objects.reserve(run.trace.objects.size());
  for (std::uint32_t index = 0; index < run.trace.objects.size(); ++index) {
    objects.push_back(report::printable(names.brief_name(ObjectId{index})));
  }
  operations.reserve(kOpTraits.size());
  for (const OpTraits& traits : kOpTraits) operations.push_back(traits.name);
  for (const recorder::Module& module : run.trace.modules) {
    if (recorder::is_runtime_module(module.path)) runtime_modules.insert(module.path);
  }
  std::vector<std::string> changed_files;
  for (const std::string& path : run.trace.texts(NoteKind::changed_file))
    changed_files.push_back(report::printable(path));
  const recorder::Note* cause = run.trace.note(NoteKind::cause);
  return report::json_text(
      {{"cause", cause != nullptr ? report::printable(report::sentence_of(cause->message())) : ""},
       {"verdict", name_of(run.outcome.verdict())},
       {"ending", raw(run.outcome.ending)},
       {"steps", run.outcome.steps},
       {"endless_step", endless_step(run.outcome).value_or(UINT64_MAX)},
       {"changed_files", changed_files},
       {"is_interactive", !options.batch},
       {"modules", kDebuggerModules},
       {"tasks", tasks},
       {"processes", processes},
       {"parents", parents},
       {"child_failures", failures},
       {"followed_task", raw(task_to_follow(run, names, options.at))},
       {"objects", objects},
       {"operations", operations},
       {"engine", engine_path().native()},
       {"runtime_modules", runtime_modules},
       {"runtime_folders", recorder::kRuntimeFolders},
       {"installed_folders", recorder::kInstalledFolders}});
}

/// gdb starts the program through this script. Only the program must get the engine, and not gdb's shell.
std::string starter_for(pid_t program, const Descriptor& lane, const Descriptor& input) {
  std::string script = fmt::format(
      "cd {} || exit\nunset $(env | sed -n 's/^\\([A-Za-z_][A-Za-z_0-9]*\\)=.*/\\1/p')\nexport {}={}\n",
      shell_word(link_of(program, "cwd")), kDirectVariable, lane.path());
  for (const std::string& entry : environment_of(program)) {
    const std::size_t end =
        entry.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_0123456789");
    const bool is_known_to_shell =
        end != std::string::npos && entry[end] == '=' && end != 0 && std::isdigit(entry.front()) == 0;
    if (is_known_to_shell) script += fmt::format("export {}\n", shell_word(entry));
  }
  script += "exec";
  for (const std::string& word : arguments_of(program)) script += " " + shell_word(word);
  return script + fmt::format(" <{}\n", input.path());
}

/// Ctrl-C is for gdb, which interrupts the program with it.
int run_in_foreground(const std::vector<std::string>& command, bool keep_output_clear) {
  std::vector<char*> words;
  words.reserve(command.size() + 1);
  for (const std::string& word : command) words.push_back(const_cast<char*>(word.c_str()));
  words.push_back(nullptr);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  if (keep_output_clear) posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, kDebuggerOutput);
  pid_t child = 0;
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  const sigset_t none{};
  posix_spawnattr_setsigmask(&attributes, &none);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
  const int error = posix_spawnp(&child, words.front(), &actions, &attributes, words.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) throw Error(fmt::format("cannot run gdb: {}; is it installed?", strerrordesc_np(error)));

  std::signal(SIGINT, SIG_IGN);
  std::signal(SIGTERM, SIG_DFL);
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

}  // namespace

int debug(Factory& factory, const Recording& recording, const DebugOptions& options) {
  const Outcome& outcome = recording.run.outcome;
  if (raw(options.at) > outcome.steps) {
    throw Error(fmt::format("there is no step {}: the run has {}", raw(options.at), outcome.steps));
  }
  const Descriptor lane = lane_for(factory, recording);
  const Descriptor input = factory.input().open();
  const Descriptor starter = file_with("reweave starter", starter_for(factory.pid(), lane, input));
  const Descriptor loader = file_with("reweave loader", kLoader);
  const Descriptor facts = file_with("reweave facts", facts_of(recording.run, options));

  const bool never_ends = endless_step(outcome).has_value();
  const std::uint64_t step =
      options.at != StepNumber::none ? raw(options.at) : step_of_failure(recording.run);
  std::vector<std::string> script_commands{
      "set exec-wrapper /bin/sh " + starter.path(),
      fmt::format("python exec(open('{}').read(), {{'facts_path': '{}'}})", loader.path(), facts.path()),
      "reweave goto " + (step == 0 ? "end" : std::to_string(step))};
  if (never_ends)
    script_commands.emplace_back(R"(echo reweave: to see the hang, `continue` and press Ctrl-C\n)");
  script_commands.insert(script_commands.end(), options.commands.begin(), options.commands.end());

  std::vector<std::string> command{"gdb", "--quiet"};
  if (options.batch) command.emplace_back("--batch");
  for (const std::string& each : script_commands) command.insert(command.end(), {"-ex", each});
  command.push_back(link_of(factory.pid(), "exe"));
  return run_in_foreground(command, options.keep_output_clear);
}

}  // namespace reweave::replay
