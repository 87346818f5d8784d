#include "replay/insight/insight.h"

#include "recorder/runner/interrupt.h"
#include "replay/insight/deciding_order.h"
#include "replay/insight/excerpt.h"
#include "replay/insight/lateness.h"
#include "report/analysis/standstill.h"

namespace reweave::replay {
namespace {

/// A spinner is seen at its yield, and what it waits for is on the line before.
std::vector<report::Frame> first_spinner(const recorder::Run& failure) {
  const report::Cast cast(failure.trace);
  for (const report::Standstill::Task& task : report::standstill_of(cast).tasks) {
    if (!report::is_blocked(task.pending)) return {cast.backtrace(task.pending).place()};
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
  } catch (const recorder::Interrupted&) {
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
                                   .text = order->text});
  } else if (failure.outcome.ending == Ending::spin) {
    places = first_spinner(failure);
  }
  const std::string excerpt = excerpt_around(places);
  if (!excerpt.empty()) add_note(failure, NoteKind::excerpt, excerpt);
  return was_late || order || !excerpt.empty();
}

}  // namespace reweave::replay
