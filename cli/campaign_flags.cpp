#include "cli/campaign_flags.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <CLI/App.hpp>
#include <iostream>
#include <nlohmann/json.hpp>
#include <random>

#include "cli/junit_file.h"
#include "cli/values.h"
#include "recorder/archive/network.h"
#include "recorder/model/error.h"
#include "replay/run/interrupt.h"
#include "report/campaign/summary.h"
#include "report/wording/dates.h"
#include "report/wording/words.h"

namespace reweave::cli {
namespace {

constexpr std::uint64_t kMostJobs = 256;
/// As many as fit a cpu_set_t.
constexpr std::uint64_t kMostCpus = 1024;
constexpr std::uint64_t kMostShards = 1'000'000;
constexpr std::array kRecordNames = std::to_array<std::string_view>({"failures", "all"});

using Text = const std::string&;

replay::Shard parse_shard(std::string_view text) {
  const std::size_t slash = text.find('/');
  if (slash == std::string_view::npos) {
    throw recorder::Error(fmt::format("--shard wants I/N, such as 2/8, not \"{}\"", text));
  }
  const std::uint64_t count = parse_count("the N of --shard I/N", text.substr(slash + 1), 1, kMostShards);
  return {parse_count("the I of --shard I/N", text.substr(0, slash), 1, count), count};
}

VariationSet parse_variations(std::string_view option, std::string_view text) {
  VariationSet kinds;
  for (std::size_t begin = 0; begin <= text.size();) {
    const std::size_t end = std::min(text.find(',', begin), text.size());
    kinds.add(static_cast<Variation>(parse_name(option, text.substr(begin, end - begin), kVariationNames)));
    begin = end + 1;
  }
  return kinds;
}

/// Sets the clock, and which kinds are varied.
void apply_variation_flags(const CampaignFlags& flags, Settings& settings) {
  const bool is_exhaustive = flags.options.strategy == Strategy::exhaustive;
  if (is_exhaustive && (flags.clock == Clock::loaded || flags.max_late)) {
    throw recorder::Error(
        "an exhaustive search cannot bound lateness in time: use --clock late, and --max-late-timers");
  }
  if (is_exhaustive && settings.clock == Clock::loaded) settings.clock = Clock::relaxed;
  settings.clock = flags.clock.value_or(settings.clock);
  const bool has_lateness = settings.clock == Clock::loaded || settings.clock == Clock::late;
  if (!has_lateness && (flags.max_late || flags.with.has(Variation::lateness))) {
    throw recorder::Error(fmt::format("{} needs --clock loaded or late, and the clock is {}",
                                      flags.max_late ? "--max-late" : "--with lateness",
                                      name_of(settings.clock)));
  }
  if (flags.max_late) settings.max_late = flags.max_late;
  settings.without = (settings.without - flags.with) | flags.without;
  if (is_exhaustive && settings.clock == Clock::late && settings.without.has(Variation::lateness))
    settings.clock = Clock::relaxed;
  if (flags.cpus) {
    settings.cpus = *flags.cpus;
    settings.without.add(Variation::cpus);
  }
}

std::optional<std::uint64_t> slurm_number(const char* name) {
  const char* text = std::getenv(name);
  return text != nullptr ? std::optional(parse_count(name, text, 0)) : std::nullopt;
}

std::optional<replay::Shard> shard_of_job_array() {
  const auto id = slurm_number("SLURM_ARRAY_TASK_ID");
  const auto first = slurm_number("SLURM_ARRAY_TASK_MIN");
  const auto last = slurm_number("SLURM_ARRAY_TASK_MAX");
  if (!id || !first || !last || *id < *first || *id > *last) return std::nullopt;
  const std::uint64_t step = std::max<std::uint64_t>(slurm_number("SLURM_ARRAY_TASK_STEP").value_or(1), 1);
  return replay::Shard{(*id - *first) / step + 1, (*last - *first) / step + 1};
}

void show_progress(const replay::Progress& progress) {
  const double seconds = std::chrono::duration<double>(progress.elapsed).count();
  std::cerr << "\r\033[K"
            << (progress.shrinking
                    ? "shrinking a failure"
                    : fmt::format("{}, {:.0f} a second, {}{}", report::counted(progress.runs, "run"),
                                  static_cast<double>(progress.runs) / seconds,
                                  report::counted(progress.distinct, "distinct schedule"),
                                  progress.failures != 0
                                      ? ", " + report::counted(progress.failures, "failure")
                                      : ""));
  if (const auto& search = progress.exhaustion) {
    std::cerr << fmt::format(", {} abandoned", search->abandoned);
    if (search->covered_preemptions) {
      std::cerr << ", done up to " << report::counted(*search->covered_preemptions, "preemption");
    }
  }
}

}  // namespace

ProgressLine::ProgressLine() : shown(isatty(STDERR_FILENO) != 0) {}

ProgressLine::~ProgressLine() {
  if (shown) std::cerr << "\r\033[K";
}

void add_campaign_flags(CLI::App& command, CampaignFlags& flags) {
  const auto add = [&command](Text name, Text type, Text help, const std::function<void(Text, Text)>& take) {
    return command
        .add_option_function<std::string>(
            name, [name, take](Text text) { take(name, text); }, help)
        ->type_name(type);
  };
  replay::CampaignOptions& options = flags.options;
  add("--runs", "N", "Stop after this many runs (default: 1000 within a minute, or no limit with --time)",
      [&](Text name, Text text) { flags.runs = parse_count(name, text, 1); });
  add("--time", "TIME", "Stop after this long, such as 30s or 2h",
      [&](Text name, Text text) { options.time = parse_duration(name, text); });
  add("--shrink-time", "TIME", "Shrink each failure for up to this long (default: 10s, within --time)",
      [&](Text name, Text text) { options.shrink_time = parse_duration(name, text); });
  add("--seed", "N",
      "With --jobs 1, the same seed and start time give the same campaign (default: a new one)",
      [&](Text name, Text text) { flags.seed = parse_count(name, text, 0); });
  add("--start-time", "DATE",
      "What the program's clock reads at first, such as 2000-01-01T00:00:00Z (default: now)",
      [&](Text name, Text text) {
        options.start_time = report::parse_start_time(text);
        if (!options.start_time)
          throw recorder::Error(fmt::format("{} wants {}, not \"{}\"", name, report::kStartTimeHint, text));
      });
  add("--jobs", "N", "How many runs at once (default: one for each core)",
      [&](Text name, Text text) { options.jobs = parse_count(name, text, 1, kMostJobs); });
  add("--strategy", "NAME", "portfolio (default), random, sticky, pct, pos, surw, guided or exhaustive",
      [&](Text name, Text text) {
        options.strategy = static_cast<Strategy>(parse_name(name, text, kStrategyNames));
      });
  const auto add_bound = [&](Text name, Text help, std::uint32_t& bound) {
    add(name, "N", help, [&](Text flag, Text text) {
      bound = static_cast<std::uint32_t>(parse_count(flag, text, 0, exploration::kMaxDepth));
      flags.bound = flag;
    });
  };
  exploration::Bounds& bounds = options.exhaustive.bounds;
  add_bound("--max-preemptions", "exhaustive: search the schedules with up to N, fewest first (default: all)",
            bounds.preemptions);
  add_bound("--max-spurious-wakeups", "exhaustive: in one run (default: 1)", bounds.spurious_wakeups);
  add_bound("--max-late-timers", "exhaustive with --clock late: in one run (default: 1)", bounds.late_timers);
  add("--clock", "POLICY", "When virtual time may move: strict, relaxed, loaded (default) or late",
      [&](Text name, Text text) { flags.clock = static_cast<Clock>(parse_name(name, text, kClockNames)); });
  add("--max-late", "TIME",
      "How late tasks may be in one run, in all (default: 250ms; no limit with --clock late)",
      [&](Text name, Text text) { flags.max_late = parse_duration(name, text); });
  add("--cpus", "N", "Tell the program of this many CPUs (default: 2, 4, 8 and the real number)",
      [&](Text name, Text text) {
        flags.cpus = static_cast<std::uint32_t>(parse_count(name, text, 1, kMostCpus));
      });
  add("--without", "KINDS",
      fmt::format("Do not vary these, separated by commas: {}", fmt::join(kVariationNames, ", ")),
      [&](Text name, Text text) {
        flags.without = flags.without | parse_variations(name, text);
        flags.with = flags.with - flags.without;
      })
      ->trigger_on_parse();
  add("--with", "KINDS", "Vary these, although the library or a recording has them off",
      [&](Text name, Text text) {
        flags.with = flags.with | parse_variations(name, text);
        flags.without = flags.without - flags.with;
      })
      ->trigger_on_parse();
  add("--memory", "MODEL",
      "What atomics in an instrumented build may see: weak (default), or sc for the latest store",
      [&](Text name, Text text) {
        const VariationSet kind = VariationSet::of({Variation::weak_memory});
        const bool is_weak = static_cast<Memory>(parse_name(name, text, kMemoryNames)) == Memory::weak;
        flags.with = is_weak ? flags.with | kind : flags.with - kind;
        flags.without = is_weak ? flags.without - kind : flags.without | kind;
      })
      ->trigger_on_parse();
  add("--races", "MODE", "Data races in an instrumented build: off, report or fail (default)",
      [&](Text name, Text text) { flags.races = static_cast<Races>(parse_name(name, text, kRacesNames)); });
  add("--suppressions", "FILE",
      "Races to pass over, as ThreadSanitizer's race: lines (default: as in $TSAN_OPTIONS)",
      [&](Text /*name*/, Text text) { options.suppressions.read(text); });
  add("--record", "WHAT", "failures (default; the first run too) or all",
      [&](Text name, Text text) { options.record_all = parse_name(name, text, kRecordNames) == 1; });
  add("--hang-timeout", "TIME", "How long to wait for the outside or a spinning task (default: 2s)",
      [&](Text name, Text text) { flags.hang_timeout = parse_duration(name, text); });
  add("--max-steps", "N", "A run with more steps is a hang (default: 50000000)",
      [&](Text name, Text text) { flags.max_steps = parse_count(name, text, 1); });
  add("--shard", "I/N", "Take the I-th of N shares of the campaign (inferred in a Slurm job array)",
      [&](Text /*name*/, Text text) { flags.shard = parse_shard(text); });
  add("--junit", "FILE", "Also write the result as JUnit XML",
      [](Text /*name*/, Text /*text*/) {});  // See JunitFile.
  command.add_flag_callback(
      "--keep-going", [&] { options.keep_going = true; },
      "Go on after a failure, and group failures by cause");
  command.add_flag_callback("--no-shrink", [&] { options.shrink = false; }, "Keep a failure as it was found");
  command.add_flag_callback(
      "--no-history", [&] { options.history = false; }, "Do not try the archive's earlier failures first");
}

replay::CampaignOptions campaign_options(const Invocation& invocation, const CampaignFlags& flags,
                                         const Settings& base) {
  replay::CampaignOptions options = flags.options;
  options.archive = invocation.archive;
  if (options.suppressions.empty()) options.suppressions.read_environment();
  options.runs = flags.runs.value_or(options.time ? replay::kUnlimited : replay::kDefaultRuns);
  if (!flags.runs && !options.time) options.soft_time = std::chrono::minutes(1);
  const std::optional<replay::Shard> shard = flags.shard ? flags.shard : shard_of_job_array();
  options.shard = shard.value_or(replay::Shard{});
  if (options.strategy != Strategy::exhaustive && !flags.bound.empty()) {
    throw recorder::Error(flags.bound + " bounds an exhaustive search, so it needs --strategy exhaustive");
  }
  if (options.strategy == Strategy::exhaustive && options.shard.count > 1) {
    throw recorder::Error(
        "an exhaustive search cannot be split into shards: use --jobs, and in a job array --shard 1/1");
  }
  if (options.runs < options.shard.count) {
    throw recorder::Error(fmt::format("{} cannot be shared among {} shards",
                                      report::counted(options.runs, "run"), options.shard.count));
  }
  if (options.shard.count > 1) recorder::require_local_disk(options.archive);
  // Shards have to agree on the seed without talking to each other.
  options.seed =
      flags.seed.value_or(shard ? slurm_number("SLURM_ARRAY_JOB_ID").value_or(0) : std::random_device()());
  options.settings = base;
  apply_variation_flags(flags, options.settings);
  options.fixes_cpus = flags.cpus.has_value();
  if (options.settings.without.has(Variation::spurious_wakeups))
    options.exhaustive.bounds.spurious_wakeups = 0;
  options.settings.races = flags.races.value_or(base.races);
  options.settings.max_steps = flags.max_steps.value_or(base.max_steps);
  options.settings.hang_timeout = flags.hang_timeout.value_or(base.hang_timeout);
  options.settings.compute_limit = flags.hang_timeout.value_or(base.compute_limit);
  return options;
}

replay::CampaignResult run_campaign(const Invocation& invocation, const recorder::Launch& launch,
                                    replay::CampaignOptions options, const replay::CommandOptions& command) {
  replay::catch_interrupts();
  invocation.junit->begin(launch);
  const ProgressLine line;
  if (line.shown) options.on_progress = show_progress;
  replay::CampaignResult result = replay::run_command_campaign(launch, options, command);
  correct_test_reports(result, invocation.archive_to_name());
  return result;
}

void announce_command(const recorder::Launch& launch) {
  std::string line;
  for (const std::string& word : launch.command) line += " " + report::shell_word(word);
  std::cerr << report::printable(fmt::format("reweave: this recording was imported. Starting, in {}:{}",
                                             launch.directory, line))
            << '\n';
}

int print_result(const Invocation& invocation, const replay::CampaignResult& result) {
  std::cout << (invocation.json ? report::json_text(report::summary_json(result), 2) + "\n"
                                : report::summary_text(result, report::style_for(STDOUT_FILENO),
                                                       invocation.archive_to_name()));
  return report::exit_code_of(result.verdict);
}

}  // namespace reweave::cli
