#include "replay/run/session.h"

#include <algorithm>
#include <csignal>

#include "engine/protocol/race_fact.h"
#include "recorder/model/error.h"
#include "replay/run/interrupt.h"
#include "replay/run/test_result.h"
#include "report/analysis/explanation.h"
#include "report/wording/sentences.h"

namespace reweave::replay {
namespace {

using recorder::Error;
using recorder::Run;

std::string cause_text(const Run& run) {
  const recorder::Note* note = run.trace.note(NoteKind::cause);
  return report::sentence_of(note != nullptr ? note->message() : recorder::Message{Topic::cannot_run});
}

void add_loops(std::span<const std::uint64_t> facts, std::vector<std::uint64_t>& learned) {
  for (const std::uint64_t fact : facts) {
    const auto place = std::ranges::lower_bound(learned, fact);
    const bool is_loop = kind_of_fact(fact) == RaceFact::polled || kind_of_fact(fact) == RaceFact::waited;
    if (is_loop && (place == learned.end() || *place != fact)) learned.insert(place, fact);
  }
}

}  // namespace

Run Session::run(const Trial& trial) {
  Run first = run_once(trial);
  while (has_found_loop(first)) {
    Trial informed = trial;
    informed.learned = first.learned;
    first = run_once(informed);
    if (first.learned == informed.learned) break;
  }
  if (first.outcome.ending != Ending::killed || factory_->signal_received() != 0 ||
      cannot_be_repeated(first.outcome))
    return first;
  // A signal that comes again at the same step is the program's doing. Only SIGKILL may just be for its size.
  Run second = run_once(trial);
  if (repeats(first.outcome, second.outcome) &&
      (second.outcome.code != SIGKILL || second.outcome.has(trait::kStartedChild)))
    second.outcome.ending = Ending::signal;
  return second;
}

Run Session::run_once(const Trial& trial) {
  Job& job = idle_job();
  job.clear();
  write_trial(trial, job.lane());
  Order& order = job.lane().order;
  order.may_restore = trial.may_restore && may_restore_;
  order.fresh = !order.may_restore;
  order.shared_steps = trial.shared_steps;
  job.lane().plans.items[0].shares_setup = has_large_setup_;
  factory_->start(job);
  try {
    while (factory_->await(std::chrono::seconds(1), &job) == nullptr) {
    }
  } catch (const Interrupted&) {
    job.cancel();
    throw;
  }
  directives_followed_ = job.lane().directives_followed;
  new_facts_.assign(job.lane().new_facts.view().begin(), job.lane().new_facts.view().end());
  busy_sites_.assign(job.lane().busy_sites.view().begin(), job.lane().busy_sites.view().end());
  Run run = last_run(job);
  if (!run.trace.modules.empty()) build_id_ = run.trace.modules.front().build_id;
  return run;
}

Run Session::last_run(const Job& job) const {
  Run run = factory_->last_run(job);
  if (run.outcome.ending == Ending::uses_library) throw UsesLibrary(cause_text(run));
  if (run.outcome.ending == Ending::refused) throw Error(cause_text(run));
  if (run.outcome.has(trait::kFoundLoop)) add_loops(job.lane().new_facts.view(), run.learned);
  read_test_result(factory_->launch().rules, run);
  return run;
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
          .input = factory_->input_to_record(run),
          .origin = std::move(origin),
          .cause = std::move(cause),
          .run = std::move(run)};
}

Job& Session::idle_job() {
  std::size_t index = 0;
  while (factory_->job(index).busy()) ++index;
  return factory_->job(index);
}

bool cannot_be_repeated(const Outcome& outcome) {
  return outcome.has(trait::kWrapper) ||
         (!outcome.has(trait::kStartedThread) && outcome.has(trait::kChangedFiles | trait::kStartedChild));
}

bool has_found_loop(const Run& run) {
  return run.outcome.has(trait::kFoundLoop) && run.outcome.ending != Ending::computing &&
         !cannot_be_repeated(run.outcome);
}

bool repeats(const Outcome& first, const Outcome& second) {
  return first.ending == second.ending && first.code == second.code && first.steps == second.steps &&
         first.trace_hash == second.trace_hash;
}

void add_note(Run& run, NoteKind kind, recorder::Message said) {
  run.trace.notes.push_back({.kind = kind, .text = std::move(said.arguments), .topic = said.topic});
}

}  // namespace reweave::replay
