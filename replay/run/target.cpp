#include "replay/run/target.h"

#include <fmt/format.h>
#include <sys/wait.h>

#include <algorithm>
#include <filesystem>

#include "replay/run/interrupt.h"
#include "replay/run/processes.h"
#include "replay/run/test_result.h"
#include "report/analysis/explanation.h"

namespace reweave::replay {
namespace {

std::string file_name(const std::string& path) { return std::filesystem::path(path).filename(); }

bool has_same_wrapper(const recorder::Launch& recorded, const std::vector<std::string>& command) {
  return !recorded.wrapped.empty() && !recorded.command.empty() &&
         file_name(recorded.command.front()) == file_name(command.front());
}

std::vector<std::string> command_around(const recorder::Recording& recording, const std::string& program) {
  const recorder::Launch& recorded = recording.launch;
  std::vector<std::string> command = recorded.command;
  if (command.empty()) {
    command = recording.run.trace.texts(NoteKind::argument);
    command.insert(command.begin(), program);
  }
  const bool is_wrapped = !recorded.wrapped.empty() && !has_same_wrapper(recorded, {program});
  const auto word =
      is_wrapped ? std::ranges::find(command, file_name(recorded.wrapped), file_name) : command.begin();
  if (word != command.end() && (!is_wrapped || word != command.begin())) {
    *word = program;
    return command;
  }
  if (!recorded.wrapped_has_arguments || file_name(program) != file_name(recorded.wrapped)) return {program};
  throw recorder::Error(fmt::format(
      "a wrapper gave {} its arguments, and they are not recorded; name that wrapper, or add the arguments",
      program));
}

}  // namespace

recorder::Launch launch_for(const recorder::Recording& recording, const std::vector<std::string>& words) {
  recorder::Launch launch = recording.launch;
  if (!words.empty()) {
    launch.command = words.size() == 1 ? command_around(recording, words.front()) : words;
    launch.directory = std::filesystem::current_path();
  } else if (launch.command.empty()) {
    throw recorder::Error("a schedule file names no program; add -- PROGRAM");
  } else if (std::error_code ignored; !std::filesystem::is_directory(launch.directory, ignored)) {
    throw recorder::Error(
        fmt::format("it was recorded in {}, which is not here; add -- PROGRAM", launch.directory));
  }
  return launch;
}

bool Target::claim(const Offer& offer) {
  const recorder::Launch& recorded = recording_->launch;
  const std::vector<recorder::Module>& modules = recording_->run.trace.modules;
  const std::string name =
      file_name(recorded.wrapped.empty() && !modules.empty() ? modules.front().path : recorded.wrapped);
  const bool has_name = file_name(offer.launch.wrapped) == name;
  const bool is_own = !is_installed(offer.launch.wrapped);
  bool fits = false;
  if (!recorded.test.empty()) {
    fits = true;  // Only that test offers itself.
  } else if (offer.position == Position::direct) {
    fits = !has_same_wrapper(recorded, offer.launch.command);
  } else if (offer.position == Position::only) {
    fits = has_name || is_own || recorded.wrapped.empty();
  } else {
    fits = name.empty() ? is_own : has_name && (recorded.start == 0 || recorded.start == offer.launch.start);
  }
  // A program that was claimed may have turned out to be a wrapper, and have executed this one.
  if (!fits || (is_claimed_ && !descends_from(offer.pid, claimed_))) return false;
  claimed_ = offer.pid;
  return is_claimed_ = true;
}

bool is_part_of_wrapper(Position position, const Outcome& first_run) {
  const Ending ending = first_run.ending;
  const bool has_status = ending == Ending::completed || ending == Ending::exit_status ||
                          ending == Ending::signal || ending == Ending::killed;
  return first_run.has(trait::kWrapper) ||
         (position >= Position::script && !first_run.has(trait::kStartedThread) && has_status);
}

void with_recorded_program(const recorder::Recording& recording, const recorder::Launch& launch,
                           const std::function<recorder::Run(Session&)>& use) {
  const Settings& settings = recording.run.settings;
  Target target(recording);
  bool is_used = false;
  const CommandEnd end = run_command(
      launch, {settings.cpus, settings.start_time}, [&](const Offer& offer) { return target.claim(offer); },
      [&](Offer offer) {
        try {
          Factory factory(std::move(offer), recording.input, settings.hang_timeout);
          Session session(factory);
          const recorder::Run run = use(session);
          factory.keep_folders({run.live.kept_folder});
          factory.finish(&run);
          if (!run.outcome.has(trait::kWrapper)) is_used = true;
        } catch (const EndedEarly&) {
          target.release();
        }
      });
  if (is_used) return;
  if (interrupted()) throw Interrupted();
  throw recorder::Error(describe_early_end(launch, end));
}

recorder::Recording recording_of_wrapper(recorder::Launch launch, const CommandEnd& end) {
  launch.wrapped.clear();
  recorder::Run run{.settings = {.version = kFormatVersion},
                    .outcome = {.traits = trait::kWrapper, .tasks = 1},
                    .output = end.output};
  if (end.status != 0) {
    run.outcome.ending = WIFSIGNALED(end.status) ? Ending::signal : Ending::exit_status;
    run.outcome.code = WIFSIGNALED(end.status) ? WTERMSIG(end.status) : WEXITSTATUS(end.status);
  }
  read_test_result(launch.rules, run);
  return {.created = std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now()),
          .launch = std::move(launch),
          .cause = report::cause_of(run),
          .run = std::move(run)};
}

}  // namespace reweave::replay
