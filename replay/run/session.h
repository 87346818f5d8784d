// Single runs of one program, and the recordings that are made of them.
#pragma once

#include "recorder/model/error.h"
#include "recorder/symbols/symbolizer.h"
#include "replay/run/factory.h"
#include "replay/run/trial.h"

namespace reweave::replay {

using recorder::message;

/// A whole program turned out to call reweave::explore.
class UsesLibrary : public recorder::Error {
 public:
  using Error::Error;
};

/// Every method may throw recorder::Error, and those that run the program Interrupted.
class Session {
 public:
  explicit Session(Factory& factory) : factory_(&factory) {}

  [[nodiscard]] Factory& factory() const { return *factory_; }

  /// Runs it on the first job that is not busy. The result has no symbols yet.
  recorder::Run run(const Trial& trial);

  /// How many of the last trial's directives could be followed.
  [[nodiscard]] std::uint64_t directives_followed() const { return directives_followed_; }

  /// What the last trial has added to Lane::new_facts and Lane::busy_sites.
  [[nodiscard]] std::span<const std::uint64_t> new_facts() const { return new_facts_; }
  [[nodiscard]] std::span<const BusySite> busy_sites() const { return busy_sites_; }

  /// Whether runs may start from snapshots. At first they may not.
  [[nodiscard]] bool may_restore() const { return may_restore_; }
  void set_may_restore(bool may_restore) { may_restore_ = may_restore; }

  /// The program takes long to come to its first spawn, so trials should start from there.
  void note_large_setup() { has_large_setup_ = true; }

  /// The last run of a job's batch. Throws if it ended with a message to the supervisor.
  [[nodiscard]] recorder::Run last_run(const Job& job) const;

  [[nodiscard]] recorder::Symbolizer& symbolizer() { return symbolizer_; }

  /// Resolves the run's symbols, and returns its cause. Empty for a pass.
  std::string diagnose(recorder::Run& run);

  recorder::Recording recording_of(recorder::Run run, recorder::Origin origin);

  /// The build ID of the executable. It takes a run to find out, so it is empty before the first.
  [[nodiscard]] const std::string& build_id() const { return build_id_; }

 private:
  recorder::Run run_once(const Trial& trial);
  Job& idle_job();

  Factory* factory_;
  recorder::Symbolizer symbolizer_;
  std::uint64_t directives_followed_ = 0;
  std::vector<std::uint64_t> new_facts_;
  std::vector<BusySite> busy_sites_;
  std::string build_id_;
  bool may_restore_ = false;
  bool has_large_setup_ = false;
};

/// Whether the run started no thread and may have changed files outside its own folder, as `mkdir` does.
/// There is nothing to explore then, and a second run could do harm.
bool cannot_be_repeated(const Outcome& outcome);

/// Whether the run met a new waiting loop, and is to be made again with that known from its start. Its
/// `learned` has the loop already. Session::run does so itself.
bool has_found_loop(const recorder::Run& run);

/// Whether two runs made the same steps and ended in the same way.
bool repeats(const Outcome& first, const Outcome& second);

void add_note(recorder::Run& run, NoteKind kind, recorder::Message said);

}  // namespace reweave::replay
