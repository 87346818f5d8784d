#include "replay/campaign/command_campaign.h"

#include <fmt/format.h>

#include <mutex>
#include <set>

#include "replay/campaign/shared_archive.h"
#include "replay/campaign/totals.h"
#include "replay/run/interrupt.h"
#include "replay/run/target.h"
#include "report/wording/sentences.h"

namespace reweave::replay {
namespace {

/// The least that a program which counts in microseconds can see.
constexpr std::chrono::microseconds kReadingCost{1};

/// What the wrapper is to see. A run that met an earlier one's leftovers is not what the program did for it.
const recorder::Run* run_for_wrapper(const CampaignResult& result) {
  if (result.unjudged) return &*result.unjudged;
  if (!result.findings.empty() && result.findings.front().original.ending != Ending::left_over)
    return &result.findings.front().recording.run;
  return result.first_pass && !result.interrupted && !result.out_of_time ? &result.first_pass->run : nullptr;
}

class CommandCampaign {
 public:
  CommandCampaign(const recorder::Launch& launch, const CampaignOptions& options,
                  const CommandOptions& command)
      : launch_(&launch), options_(&options), command_(&command), archive_(options.archive) {
    if (options.from) target_.emplace(options.from->source.recording);
    total_.seed = options.seed;
    total_.clock = options.settings.clock;
  }

  CampaignResult run() && {
    const CommandEnd end = run_command(
        *launch_, {options_->settings.cpus, options_->start_time},
        [this](const Offer& offer) { return wants(offer); },
        [this](Offer offer) { explore(std::move(offer)); }, command_->limits);
    if (end.timed_out) {  // Its programs took the signal for an interrupt.
      total_.interrupted = false;
      total_.out_of_time = true;
    }
    total_.interrupted = total_.interrupted || (interrupted() && (end.is_wrapper || programs_.empty()));
    const bool is_cut_short = total_.interrupted || end.timed_out;
    if (is_cut_short && total_.verdict == Verdict::pass) total_.verdict = Verdict::inconclusive;
    if (!is_cut_short) conclude(end);
    for (recorder::Message& remark : remarks_) total_.remarks.push_back(std::move(remark));
    total_.elapsed = std::chrono::steady_clock::now() - start_;
    return std::move(total_);
  }

 private:
  [[nodiscard]] bool is_about_wrapper() const {
    return options_->from && options_->from->source.recording.run.outcome.has(trait::kWrapper);
  }

  bool wants(const Offer& offer) {
    const std::lock_guard lock(mutex_);
    has_script_ = has_script_ || offer.position >= Position::script;
    if (!target_ || is_about_wrapper()) return true;
    if (!target_->claim(offer)) return !command_->only_recorded_program;
    aimed_at_.insert(offer.pid);
    return true;
  }

  [[nodiscard]] CampaignOptions options_for(const Offer& offer) {
    const std::lock_guard lock(mutex_);
    CampaignOptions options = *options_;
    if (aimed_at_.erase(offer.pid) == 0) options.from.reset();
    options.settings.start_time = offer.start_time;
    options.settings.reading_cost = kReadingCost;
    if (!options.time) return options;
    // Nothing tells how many more programs a script will start, so each gets half of what is left.
    const Nanoseconds left =
        std::max<Nanoseconds>(*options.time - (std::chrono::steady_clock::now() - start_), {});
    options.time = offer.position >= Position::script ? left / 2 : left;
    return options;
  }

  void explore(Offer offer) {
    const CampaignOptions options = options_for(offer);
    const std::string name = std::filesystem::path(offer.launch.wrapped).filename();
    if (!name.empty()) check_controllable(offer.launch.wrapped, name);
    try {
      Factory factory(std::move(offer), options.from ? command_->input : std::nullopt,
                      options.settings.hang_timeout);
      CampaignResult result = explore(factory, options);
      if (result.unjudged && options.from) target_->release();
      add(name, std::move(result));
    } catch (const EndedEarly&) {   // NOLINT(bugprone-empty-catch): its exit status tells.
    } catch (const Interrupted&) {  // NOLINT(bugprone-empty-catch): no run was made.
    }
  }

  CampaignResult explore(Factory& factory, const CampaignOptions& options) {
    try {
      Session session(factory);
      CampaignResult result = run_campaign(session, options);
      factory.finish(run_for_wrapper(result));
      return result;
    } catch (const UsesLibrary&) {
      if (!command_->serve_library) throw;
      served_library_ = true;
      return command_->serve_library(factory.serve_library());
    }
  }

  void add(const std::string& name, CampaignResult result) {
    const std::lock_guard lock(mutex_);
    if (!result.unjudged) {
      programs_.push_back(message(Topic::program_runs, name, result.runs));
      return add_campaign(total_, std::move(result));
    }
    became_wrapper_ = became_wrapper_ || result.unjudged->outcome.has(trait::kWrapper);
    total_.interrupted = total_.interrupted || result.interrupted;
    for (recorder::Message& remark : result.remarks) remarks_.push_back(std::move(remark));
    if (result.unjudged->outcome.has(trait::kStartedChild))
      remarks_.push_back(message(Topic::preparation_children, name));
  }

  void conclude(const CommandEnd& end) {
    const bool is_wrapper = end.is_wrapper || became_wrapper_;
    const bool needs_program = !is_wrapper || (command_->only_recorded_program && !is_about_wrapper());
    if (programs_.empty() && needs_program) throw recorder::Error(describe_early_end(*launch_, end));
    const bool has_unexplained_status = end.status != 0 && total_.verdict == Verdict::pass;
    if (!is_wrapper && served_library_ && has_unexplained_status) {
      throw recorder::Error(
          fmt::format("no bubble failed, but {} itself ended with {}; run it without reweave to see why",
                      launch_->command.front(), describe_status(end.status)));
    }
    if (!is_wrapper) return;

    if (programs_.size() > 1)
      remarks_.push_back(message(Topic::wrapper_programs, report::joined(Topic::list, programs_)));
    if (programs_.empty() && end.unexplored.empty()) remarks_.emplace_back(message(Topic::only_wrapper));
    const bool has_rules =
        launch_->rules.can_fail_a_success() && has_script_ && total_.verdict == Verdict::pass;
    if (has_unexplained_status || has_rules || (programs_.empty() && end.status == 0)) add_wrapper(end);
    if (command_->only_recorded_program) return;
    for (const std::string& program : end.unexplored) {
      remarks_.push_back(message(Topic::native_threads, program));
      if (total_.verdict == Verdict::pass) total_.verdict = Verdict::inconclusive;
    }
  }

  void add_wrapper(const CommandEnd& end) {
    recorder::Recording recording = recording_of_wrapper(*launch_, end);
    recording.origin = {.seed = options_->seed, .run_number = 1, .imported = options_->is_imported};
    const bool has_passed = recording.run.outcome.ending == Ending::completed;
    if (has_passed && !options_->record_all) recording.run.output.clear();
    archive_.use([&](recorder::Archive& archive) { return archive.store({&recording, 1}); });
    total_.runs = std::max<std::uint64_t>(total_.runs, 1);
    total_.distinct = std::max<std::uint64_t>(total_.distinct, 1);
    total_.tally.most_tasks = std::max(total_.tally.most_tasks, 1U);
    total_.coverage.exhausted = false;
    const Outcome outcome = recording.run.outcome;
    total_.verdict = outcome.verdict();
    if (has_passed) {
      total_.first_pass = std::move(recording);
    } else {
      total_.findings.push_back(
          {.recording = std::move(recording), .original = outcome, .first_run = total_.runs, .count = 1});
    }
  }

  const recorder::Launch* launch_;
  const CampaignOptions* options_;
  const CommandOptions* command_;
  SharedArchive
      archive_;  ///< Opened at once, so that one that cannot be written is refused before anything runs.
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  std::optional<Target> target_;
  std::atomic<bool> served_library_ = false;

  std::mutex mutex_;
  std::set<pid_t> aimed_at_;
  CampaignResult total_;
  std::vector<recorder::Message> programs_;
  std::vector<recorder::Message> remarks_;
  bool became_wrapper_ = false;
  bool has_script_ = false;
};

}  // namespace

CampaignResult run_command_campaign(const recorder::Launch& launch, const CampaignOptions& options,
                                    const CommandOptions& command) {
  find_program(launch);  // A mistyped name makes no archive.
  return CommandCampaign(launch, options, command).run();
}

}  // namespace reweave::replay
