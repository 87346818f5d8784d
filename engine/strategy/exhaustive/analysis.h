// What a run adds to the path: which other moves its nodes need, and what each of its own moves touched.
#pragma once

#include "engine/strategy/exhaustive/history.h"
#include "engine/strategy/exhaustive/tracker.h"

namespace reweave::engine::exhaustive {

class Analysis {
 public:
  Analysis(const SearchedRun& run, History& history, Path& path, Tracker& tracker)
      : run_(&run), history_(&history), path_(&path), tracker_(&tracker) {}

  /// Adds a step that has been carried out to the history.
  void add(const Step& step);

  /// No step continues the last one without a switch, or a switch would be free.
  void end_stretch();

  /// The steps that tasks are blocked before will not be made in this epoch, but might have been earlier.
  void add_blocked_steps(bool has_settled);

  /// Wants every move at every node of the epoch so far. With sleep sets, runs then pass once through each
  /// state that the epoch can reach, which serves anything that conflicts with all steps.
  void expand_epoch();

  /// The run is being cut off, so the races of its later steps will not be seen. This makes up for them.
  void expand_shared_steps();

 private:
  void find_conflicts(const Step& step);

  const SearchedRun* run_;
  History* history_;
  Path* path_;
  Tracker* tracker_;
  Vector<StepIndex> scratch_;
  StepIndex described_ = 1;  ///< The steps before this have left their footprints.
  StepIndex expanded_ = 1;
};

}  // namespace reweave::engine::exhaustive
