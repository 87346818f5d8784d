#include "replay/session/session.h"

#include <poll.h>

#include "recorder/model/error.h"
#include "recorder/runner/interrupt.h"
#include "report/report.h"

namespace reweave::replay {
namespace {

using recorder::Error;
using recorder::Job;
using recorder::Run;

constexpr unsigned kMostWrappers = 8;
constexpr int kInterruptCheckMilliseconds = 100;

void await(Job& job) {
  pollfd socket{job.socket().number(), POLLIN, 0};
  while (!recorder::interrupted()) {
    if (poll(&socket, 1, kInterruptCheckMilliseconds) <= 0) continue;
    job.finish();
    return;
  }
  job.cancel();
  throw recorder::Interrupted();
}

std::string cause_text(const Job& job) {
  const Run run = job.last_run();
  const recorder::Note* note = run.trace.note(NoteKind::cause);
  return note != nullptr ? note->text : "the program cannot be run in this way";
}

}  // namespace

Run Session::run(const Trial& trial) {
  for (;;) {
    Job& job = idle_job();
    job.clear();
    write_trial(trial, job.lane());
    job.lane().order.input = factory_->input().state();
    job.start();
    await(job);
    if (took_message(job)) continue;
    directives_followed_ = job.lane().directives_followed;
    Run run = job.last_run();
    if (!run.trace.modules.empty()) build_id_ = run.trace.modules.front().build_id;
    return run;
  }
}

bool Session::took_message(const Job& job) {
  switch (job.lane().outcome.ending) {
    case Ending::needs_input:
      factory_->input().fetch(job.lane().order.settings.hang_timeout);
      return true;
    case Ending::wrapper: {
      if (++wrappers_ > kMostWrappers) throw Error("the command goes through more than 8 wrappers");
      recorder::Launch launch = factory_->launch();
      launch.wrapped = cause_text(job);
      factory_->restart(std::move(launch));
      return true;
    }
    case Ending::uses_library:
      throw UsesLibrary(cause_text(job));
    case Ending::refused:
      throw Error(cause_text(job));
    default:
      return false;
  }
}

std::string Session::diagnose(Run& run) {
  symbolizer_.resolve(run.trace);
  return run.outcome.verdict() == Verdict::pass ? "" : report::cause_of(run);
}

recorder::Recording Session::recording_of(Run run, recorder::Origin origin) {
  std::string cause = diagnose(run);
  return {.created = std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now()),
          .launch = factory_->launch(),
          .build_id = run.trace.modules.empty() ? "" : run.trace.modules.front().build_id,
          .input = factory_->input().input(),
          .origin = std::move(origin),
          .cause = std::move(cause),
          .run = std::move(run)};
}

Job& Session::idle_job() {
  std::size_t index = 0;
  while (factory_->job(index).busy()) ++index;
  return factory_->job(index);
}

bool repeats(const Outcome& first, const Outcome& second) {
  return first.ending == second.ending && first.code == second.code && first.steps == second.steps &&
         first.trace_hash == second.trace_hash;
}

void add_note(Run& run, NoteKind kind, std::string text) {
  run.trace.notes.push_back({.kind = kind, .text = std::move(text)});
}

}  // namespace reweave::replay
