#include "replay/triage/insight.h"

#include "replay/run/interrupt.h"
#include "replay/triage/deciding_order.h"
#include "replay/triage/excerpt.h"
#include "replay/triage/lateness.h"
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

}  // namespace

bool add_insights(Session& session, recorder::Run& failure) {
  std::optional<DecidingOrder> order;
  bool was_late = false;
  try {
    was_late = add_lateness(session, failure);
    order = deciding_order(session, failure);
  } catch (const Interrupted&) {
    return was_late;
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
  return was_late || order || !excerpt.empty();
}

}  // namespace reweave::replay
