#include "cli/serve.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/wait.h>
#include <unistd.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <cstring>
#include <random>

#include "cli/campaign_flags.h"
#include "replay/campaign/totals.h"
#include "replay/commands/caller.h"
#include "replay/run/interrupt.h"

namespace reweave::cli {
namespace {

using recorder::Error;
using Words = std::vector<std::string>;

constexpr std::array kVariables = std::to_array<std::pair<const char*, const char*>>({
    {"REWEAVE_TIME", "--time"},
    {"REWEAVE_RUNS", "--runs"},
    {"REWEAVE_SEED", "--seed"},
    {"REWEAVE_JOBS", "--jobs"},
    {"REWEAVE_STRATEGY", "--strategy"},
    {"REWEAVE_CLOCK", "--clock"},
    {"REWEAVE_HANG_TIMEOUT", "--hang-timeout"},
});

/// The options of one call. Each layer of flags overrides those before it.
class Layers {
 public:
  explicit Layers(Invocation invocation) : invocation_(std::move(invocation)) {}

  /// `source` says in a complaint where the words came from.
  void add(std::string_view source, Words words) {
    CLI::App parser;
    parser.allow_extras();
    add_campaign_flags(parser, flags_);
    parser.add_option_function<std::string>(
        "--archive", [this](const std::string& folder) { invocation_.archive = folder; });
    try {
      std::ranges::reverse(words);
      parser.parse(words);
    } catch (const std::runtime_error& error) {
      throw Error(fmt::format("in {}: {}", source, error.what()));
    }
    if (parser.count("--time") != 0 && parser.count("--runs") == 0) flags_.runs.reset();
  }

  [[nodiscard]] replay::CampaignOptions options_for(const ExploreCall& call) {
    if (!flags_.shard) {  // Or a job array would share out every test of a suite.
      flags_.shard.emplace();
      if (!flags_.seed) flags_.seed = std::random_device()();
    }
    if (flags_.with.has(Variation::addresses))
      throw Error("the runs of reweave::explore share their addresses, so those cannot be varied");
    Settings base = replay::default_settings();
    // The clock says whether there is lateness.
    base.without = kOffInLibrary - VariationSet::of({Variation::lateness});
    replay::CampaignOptions options = campaign_options(invocation_, flags_, base);
    if (call.generates_input && options.strategy == Strategy::exhaustive) {
      throw Error("a property has a new input in each run, so its schedules cannot be exhausted");
    }
    return options;
  }

  [[nodiscard]] std::string archive_to_name() const { return invocation_.archive_to_name(); }

 private:
  Invocation invocation_;
  CampaignFlags flags_;
};

Layers layers_of(const Invocation& invocation, const ExploreCall& call) {
  Layers layers(invocation);
  layers.add("its Options", call.flags);
  for (const auto& [variable, flag] : kVariables) {
    const char* value = std::getenv(variable);
    if (value != nullptr && *value != '\0') layers.add(variable, {flag, value});
  }
  return layers;
}

/// Leaves the offset of a file, which the caller shares, where it was.
replay::InputCopy borrow_input(const replay::CampaignOptions& options) {
  const off_t offset = lseek(STDIN_FILENO, 0, SEEK_CUR);
  replay::Descriptor own(offset >= 0 ? open("/proc/self/fd/0", O_RDONLY | O_CLOEXEC) : -1);
  if (lseek(own.number(), offset, SEEK_SET) < 0) own = replay::duplicate(STDIN_FILENO);
  return {std::move(own), options.settings.hang_timeout};
}

int serve(const Invocation& invocation) {
  std::optional<replay::Caller> caller = replay::Caller::accept(kServeDescriptor);
  if (!caller) throw Error("serve is what reweave::explore starts; it is not for the command line");
  bool has_options = false;
  try {
    Layers layers = layers_of(invocation, caller->call());
    const replay::CampaignOptions options = layers.options_for(caller->call());
    has_options = true;
    caller->answer(caller->run(options, borrow_input(options)), layers.archive_to_name());
  } catch (const std::exception& error) {
    has_options ? caller->give_up(error.what()) : caller->reject(error.what());
  }
  return 0;
}

Words flags_given_to(const CLI::App& command, const Invocation& invocation) {
  Words words{"--archive", invocation.archive};
  for (const CLI::Option* option : command.get_options()) {
    if (option->count() == 0 || option->get_name() == "--archive") continue;
    words.push_back(option->get_name());
    if (option->get_items_expected_max() != 0) words.push_back(option->results().back());
  }
  return words;
}

/// The call keeps its own clock, strategy and limits of a run.
void fit_into_slice(replay::CampaignOptions& options, const replay::CampaignOptions& slice,
                    Nanoseconds used) {
  options.runs = slice.runs;
  options.time = slice.time ? std::optional(std::max<Nanoseconds>(*slice.time - used, {})) : std::nullopt;
  options.grace = slice.grace;
  options.soft_time = slice.soft_time;
  options.shrink_time = slice.shrink_time;
  options.seed = slice.seed;
  options.shard = options.strategy == Strategy::exhaustive ? replay::Shard{} : slice.shard;
  options.jobs = slice.jobs;
  options.history = options.history && slice.history;
  options.shrink = options.shrink && slice.shrink;
  options.keep_going = options.keep_going || slice.keep_going;
  options.looks_for_pass = slice.looks_for_pass;
  options.stores_first_pass = slice.stores_first_pass;
}

}  // namespace

replay::CampaignResult explore_bubbles(const Invocation& invocation, const replay::Descriptor& socket,
                                       const CLI::App& command, const replay::CampaignOptions* slice) {
  replay::CampaignResult total;
  unsigned calls = 0;
  while (std::optional<replay::Caller> caller = replay::Caller::accept(socket.number())) {
    Layers layers = layers_of(invocation, caller->call());
    layers.add("the command line", flags_given_to(command, invocation));
    replay::CampaignOptions options = layers.options_for(caller->call());
    // As in a script, each call gets half of what is left of --time.
    if (command.count("--time") != 0)
      options.time = std::max<Nanoseconds>(*options.time - total.elapsed, {}) / 2;
    if (slice != nullptr) fit_into_slice(options, *slice, total.elapsed);
    replay::CampaignResult result = caller->run(options, borrow_input(options));
    caller->answer(result, layers.archive_to_name());
    if (result.interrupted || (result.verdict != Verdict::pass && !options.keep_going)) return result;
    replay::add_campaign(total, std::move(result));
    ++calls;
  }
  if (calls == 0) throw Error("the program called reweave::explore once, but not when it was started again");
  total.remarks.push_back(recorder::message(Topic::explore_calls, calls));
  return total;
}

void add_serve_command(CLI::App& app, Invocation& invocation) {
  add_command(app, invocation, "serve", "", [&invocation] { return serve(invocation); }).group("");
}

}  // namespace reweave::cli
