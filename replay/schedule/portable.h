// A run's schedule in the form that best outlives a change to the program.
//
// Before it starts its first task, a program may make hundreds of operations that no schedule can reorder: a
// test framework's, for one. Their number changes with every test that is added, so they are not counted.
#pragma once

#include "replay/schedule/directives.h"
#include "replay/schedule/source.h"
#include "replay/schedule/statics.h"

namespace reweave::replay {

struct Portable {
  Schedule directives;
  std::optional<Statics> statics;
};

Portable portable_form(const recorder::Trace& trace);

/// The source's switches, in a form that `program` can follow even if it has been changed.
Schedule portable_schedule(const Source& source, const std::filesystem::path& program);

}  // namespace reweave::replay
