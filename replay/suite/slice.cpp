#include "replay/suite/slice.h"

#include <fmt/format.h>

#include "replay/campaign/unstored_failure.h"
#include "replay/run/interrupt.h"
#include "replay/run/native.h"
#include "replay/run/target.h"
#include "replay/run/test_result.h"

namespace reweave::replay {
namespace {

constexpr std::size_t kMostFixtureOutput = 4096;

void check_runnable(const SuiteTest& test) {
  if (test.launch.command.empty()) throw recorder::Error("its program has not been built");
  std::error_code ignored;
  if (!std::filesystem::is_directory(test.launch.directory, ignored))
    throw recorder::Error(fmt::format("there is no folder {}", test.launch.directory));
  for (const std::filesystem::path& file : test.required_files) {
    if (!std::filesystem::exists(file, ignored))
      throw recorder::Error(fmt::format("it requires {}, which is not there", file.native()));
  }
}

void count_launch(const SuiteTest& test, const CommandEnd& end, SliceResult& result) {
  const recorder::Run run = recording_of_wrapper(test.launch, end).run;
  ++(run.outcome.ending == Ending::completed ? result.native_passes : result.native_failures);
  result.has_skipped = has_skipped(run);
}

void launch_natively(const SuiteTest& test, const TestSlice& slice, SliceResult& result) {
  for (unsigned launch = 0; launch < kNativeLaunches; ++launch) {
    const Nanoseconds left =
        slice.limits.end ? *slice.limits.end - std::chrono::steady_clock::now() : Nanoseconds::max();
    const Nanoseconds timeout = slice.native_timeout.value_or(Nanoseconds::max());
    const CommandEnd end = run_natively(test.launch, {.limit = std::min(left, timeout)});
    if (end.timed_out && left < timeout) {
      result.campaign.out_of_time = true;
      return;
    }
    count_launch(test, end, result);
  }
}

void run_fixture(const SuiteTest& test, const TestSlice& slice, SliceResult& result) {
  const CommandEnd end =
      run_natively(test.launch, {.limit = slice.native_timeout,
                                 .leaves_processes = true,
                                 .ignores_interrupts = test.role == SuiteTest::Role::clean_up});
  count_launch(test, end, result);
  result.native_output =
      (end.timed_out ? "it passed its TIMEOUT" : describe_status(end.status)) + "\n" +
      end.output.substr(end.output.size() - std::min(end.output.size(), kMostFixtureOutput));
}

CampaignResult explore_slice(const SuiteTest& test, const TestSlice& slice,
                             const LibraryServer& serve_library) {
  recorder::Launch launch = test.launch;
  CommandOptions how{
      .serve_library = [&](const Descriptor& socket) { return serve_library(socket, slice.options); },
      .limits = slice.limits};
  if (slice.options.from) {
    launch.test = slice.options.from->source.recording.launch.test;
    how.input = slice.options.from->source.recording.input;
  }
  return run_command_campaign(launch, slice.options, how);
}

}  // namespace

SliceResult run_slice(const SuiteTest& test, const TestSlice& slice, const LibraryServer& serve_library) {
  const auto start = std::chrono::steady_clock::now();
  SliceResult result;
  try {
    check_runnable(test);
    if (slice.kind == TestSlice::Kind::campaign) result.campaign = explore_slice(test, slice, serve_library);
    if (slice.kind == TestSlice::Kind::native_launches) launch_natively(test, slice, result);
    if (slice.kind == TestSlice::Kind::fixture) run_fixture(test, slice, result);
  } catch (const UnstoredFailure&) {
    throw;
  } catch (const recorder::Error& error) {
    result.error = error.what();
  } catch (const Interrupted&) {
    result.campaign.interrupted = true;
  }
  result.elapsed = std::chrono::steady_clock::now() - start;
  return result;
}

}  // namespace reweave::replay
