// Finds, by experiment, the order of two operations on which a failure turns.
//
// The failing schedule is followed almost to its end and then changed in one way: a departure from the
// default policy is left out, or a task gets to an object ahead of another. The latest change that gives a
// pass is the point of no return. That run may differ in several orders, so it is then cut back: after each
// in turn it returns to the failing schedule, and the first that is enough for a pass is the answer.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "replay/run/session.h"
#include "report/analysis/frames.h"

namespace reweave::replay {

struct DecidingOrder {
  /// Such as "Passes if A takes m (a.cpp:3) before B does (b.cpp:9).", which a run has just borne out.
  recorder::Message advice;
  std::vector<report::Frame> places;
  ObjectId object{};  ///< What the two compete for, if that is known. If so, the next two are as well.
  StepNumber step{};  ///< Of the failing run: the one that came too soon.
  TaskId overtaker = TaskId::none;  ///< The task that has to come before it.
};

/// `failure` is detailed and has symbols. Nothing if no experiment passed. May throw as Session::run does.
std::optional<DecidingOrder> deciding_order(Session& session, const recorder::Run& failure);

}  // namespace reweave::replay
