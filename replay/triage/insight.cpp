#include "replay/triage/insight.h"

#include "replay/run/interrupt.h"
#include "replay/triage/deciding_order.h"
#include "replay/triage/excerpt.h"
#include "replay/triage/job_order.h"
#include "replay/triage/lateness.h"
#include "replay/triage/setup.h"
#include "report/analysis/explanation.h"
#include "report/analysis/wait_graph.h"

namespace reweave::replay {
namespace {

/// A spinner is seen at its yield or its sleep, and what it waits for is on the line before.
std::vector<report::Frame> first_spinner(const recorder::Run& failure) {
  const report::Names names(failure.trace);
  for (const report::WaitGraph::Task& task : report::wait_graph_of(names).tasks) {
    if (!report::is_blocked(task.pending) ||
        (failure.outcome.ending == Ending::sleeping && task.pending.op == Op::sleep))
      return {names.backtrace(task.pending).place()};
  }
  return {};
}

/// Whether the run has jobs, and `order` says nothing of them.
bool needs_order_of_jobs(const recorder::Run& failure, const std::optional<DecidingOrder>& order) {
  const report::Names names(failure.trace);
  const auto runs_jobs = [&names](const report::Frame& place) { return names.runs_jobs(place); };
  return names.has_jobs() && (!order || std::ranges::any_of(order->places, runs_jobs));
}

/// Says for each job where it was handed to its executor, if the program has one such place.
void add_job_origins(Session& session, recorder::Run& failure) {
  report::Backtraces backtraces(failure.trace);
  std::map<recorder::Address, std::string> jobs;
  for (std::uint32_t stack = 1; stack < failure.trace.stacks.size(); ++stack) {
    if (const std::optional<report::Job>& job = backtraces.of(StackId{stack}).job)
      jobs[job->frame.address] = job->frame.function;
  }
  for (const auto& [address, function] : jobs) {
    std::string origin = session.symbolizer().origin_of(failure.trace, address, function);
    if (!origin.empty())
      failure.trace.notes.push_back({.kind = NoteKind::job, .address = address, .text = std::move(origin)});
  }
}

/// Says how far from an ordinary run the failure had to go. Returns whether lateness was one such way.
bool add_departures(Session& session, recorder::Run& failure) {
  if (failure.outcome.verdict() == Verdict::inconclusive) return false;
  Retrials retrials(session, failure, report::cause_of(failure));
  const std::optional<recorder::Message> lateness = explain_lateness(retrials);
  if (lateness) {
    add_note(failure, NoteKind::insight, *lateness);
    add_note(failure, NoteKind::insight, {Topic::lateness_flags});
  }
  for (recorder::Message& sentence : explain_variations(retrials))
    add_note(failure, NoteKind::insight, std::move(sentence));
  return lateness.has_value();
}

}  // namespace

bool add_insights(Session& session, recorder::Run& failure) {
  const std::size_t notes = failure.trace.notes.size();
  add_job_origins(session, failure);
  std::optional<DecidingOrder> order;
  try {
    const bool is_late = add_departures(session, failure);
    order = deciding_order(session, failure);
    if (needs_order_of_jobs(failure, order)) {
      if (std::optional<DecidingOrder> of_jobs = deciding_order_of_jobs(session, failure))
        order = std::move(of_jobs);
    }
    if (is_late && order && order->advice.topic == Topic::passes_if_punctual) order.reset();
  } catch (const Interrupted&) {
    return failure.trace.notes.size() != notes;
  }
  std::vector<report::Frame> places;
  if (order) {
    // The detector's own report has the accesses.
    const Verdict verdict = failure.outcome.verdict();
    if (verdict != Verdict::race && verdict != Verdict::use_after_free) places = order->places;
    failure.trace.notes.push_back({.kind = NoteKind::insight,
                                   .task = order->overtaker,
                                   .object = order->object,
                                   .address = raw(order->step),
                                   .text = order->advice.arguments,
                                   .topic = order->advice.topic});
  } else if (failure.outcome.ending == Ending::spin || failure.outcome.ending == Ending::sleeping) {
    places = first_spinner(failure);
  }
  const std::string excerpt = excerpt_around(places);
  if (!excerpt.empty()) add_note(failure, NoteKind::excerpt, {Topic::none, excerpt});
  return failure.trace.notes.size() != notes;
}

}  // namespace reweave::replay
