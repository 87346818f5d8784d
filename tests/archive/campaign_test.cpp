// Real campaigns: their recordings on the way to another machine, and faults of the archive while they run.
#include <linux/capability.h>
#include <sys/prctl.h>

#include <csignal>
#include <deque>

#include "recorder/archive/recording_file.h"
#include "tests/archive/fixture.h"

namespace reweave::test {
namespace {

namespace fs = std::filesystem;

class Campaign : public ArchiveTest {
 protected:
  /// Finds the deadlock with a copy of the program in `place`, and with an archive there.
  Result hunt_in(const std::string& place) {
    fs::create_directories(folder() / place);
    fs::copy_file(shop_, folder() / (place + "/shop"));
    return run_command({REWEAVE_BINARY, "run", "--json", "--seed", "1", "--", "./shop"},
                       {.directory = folder() / place});
  }

  void export_from(const std::string& place, const std::string& id, const std::string& file) {
    const Result exported =
        run_command({REWEAVE_BINARY, "export", id, "-o", folder() / file}, {.directory = folder() / place});
    ASSERT_EQ(exported.exit_code, 0) << exported;
  }

  const std::string shop_ = program("archive/lock_order");
};

TEST_F(Campaign, ARecordingReplaysFromAnotherPathWithNothingLeftOfTheFirst) {
  const Result found = hunt_in("ci");
  ASSERT_EQ(found["verdict"], "deadlock") << found;
  const std::string id = found["id"];
  export_from("ci", id, "bug.rwv");
  const std::string moved = folder() / "a much longer name than it had in CI";
  fs::rename(folder() / "ci/shop", moved);
  fs::remove_all(folder() / "ci");

  EXPECT_EQ(cli("import", {"bug.rwv"})["id"], id);
  EXPECT_THAT(cli_text("show", {id}).out, HasSubstr("lock_order.cpp:"));
  EXPECT_EQ(cli("replay", {id}).exit_code, 2);
  for (const std::string& source : {id.substr(0, 6), std::string("bug.rwv")}) {
    const Result replayed =
        cli("replay", {source, "--", moved}, {.environment = {{"MORE", std::string(999, 'x')}}});
    EXPECT_EQ(replayed.exit_code, 1) << replayed;
    EXPECT_EQ(replayed["trace_hash"], found["trace_hash"]);
  }
}

TEST_F(Campaign, AReplayThatDivergesSaysIfAnotherReleaseMadeTheRecording) {
  Recording recording = load(cli("run", {"--seed", "1", "--", shop_})["id"]);
  ++recording.run.outcome.trace_hash;
  const auto replay = [&] {
    recorder::write_recording_file(folder() / "old.rwv", recording);
    const Result replayed = cli_text("replay", {"old.rwv"});
    EXPECT_EQ(replayed.exit_code, 3) << replayed;
    return replayed.out;
  };
  EXPECT_THAT(replay(), Not(HasSubstr("Another build of reweave")));
  for (auto& module : recording.run.trace.modules) {
    if (module.path.find("libreweave.so") != std::string::npos) module.build_id = "0123";
  }
  EXPECT_THAT(replay(), HasSubstr("Another build of reweave"));
}

TEST_F(Campaign, OnlyAReplayStartsAnImportedCommandAndItSaysSoFirst) {
  const std::string id = hunt_in("ci")["id"];
  export_from("ci", id, "bug.rwv");
  // From here on, the recorded command leaves a copy of whatever reweave had printed when it started.
  const std::string mark = folder() / "started";
  const std::string log = folder() / "log";
  write_file(folder() / "ci/shop", "#!/bin/sh\ncp -n '" + log + "' '" + mark + "'\n");

  const std::vector<Words> harmless = {{"import", "bug.rwv"},
                                       {"merge", "ci/.reweave"},
                                       {"list"},
                                       {"check"},
                                       {"show", id},
                                       {"show", id, "--steps"},
                                       {"pack", "-o", "out"},
                                       {"export", id, "-o", "out"},
                                       {"export", id, "--format", "schedule", "-o", "out"},
                                       {"export", id, "--format", "html", "-o", "out"},
                                       {"export", id, "--format", "perfetto", "-o", "out"}};
  write_file(log, "");
  for (const Words& words : harmless) {
    const Result result = cli_text(words.front(), {words.begin() + 1, words.end()});
    EXPECT_EQ(result.exit_code, 0) << result;
    ASSERT_FALSE(fs::exists(mark)) << words.front();
  }

  for (const Words& words : {Words{id}, Words{"bug.rwv"}, Words{id, "--json"}}) {
    Words command = {"sh", "-c", R"(exec "$@" >"$0" 2>&1)", log};
    for (const std::string& word : cli_command("replay", words)) command.push_back(word);
    const Result replayed = run_command(command, {.directory = folder().path()});
    ASSERT_TRUE(fs::exists(mark)) << replayed << read_file(log);
    EXPECT_THAT(read_file(mark), HasSubstr("./shop"));
    fs::remove(mark);
  }
}

TEST_F(Campaign, AScheduleFileCanBeImportedAndReplayed) {
  const Result found = hunt_in("ci");
  const Result exported = run_command(
      {REWEAVE_BINARY, "export", found["id"], "--format", "schedule", "-o", folder() / "bug.schedule"},
      {.directory = folder() / "ci"});
  ASSERT_EQ(exported.exit_code, 0) << exported;
  const std::string id = cli("import", {"bug.schedule"})["id"];
  EXPECT_EQ(cli("import", {"bug.schedule"})["added"], 0);
  EXPECT_EQ(cli("replay", {id, "--", shop_})["trace_hash"], found["trace_hash"]);
}

TEST_F(Campaign, AReadOnlyArchiveReplays) {
  const Result found = cli("run", {"--seed", "1", "--", shop_});
  for (const auto& file : fs::directory_iterator(archive())) fs::permissions(file, fs::perms{0444});
  fs::permissions(archive(), fs::perms{0555});
  const Options as_a_user{.prepare = [] { ::prctl(PR_CAPBSET_DROP, CAP_DAC_OVERRIDE); }};
  EXPECT_EQ(cli("replay", {found["id"]}, as_a_user)["trace_hash"], found["trace_hash"]);
  const Result again = cli("run", {"--", shop_, "agree"}, as_a_user);
  EXPECT_EQ(again.exit_code, 2);
  EXPECT_THAT(again.err, HasSubstr("Permission denied"));
  fs::permissions(archive(), fs::perms{0755});
}

TEST_F(Campaign, AFailureThatCannotBeStoredIsStillReportedAndGetsNoId) {
  export_from("ci", hunt_in("ci")["id"], "bug.rwv");
  fill(archive(), samples(1, 1));
  // The disk fills up ever later, until that is just when the failure is to be stored.
  for (int change = 1;; ++change) {
    const Result result = cli_text("run", {"--from", "bug.rwv", "--", shop_},
                                   {.environment = {{"LD_PRELOAD", program("archive/faulty_disk.so")},
                                                    {"FULL_AT", std::to_string(change)}}});
    ASSERT_EQ(result.exit_code, 2) << result;
    EXPECT_THAT(result.err, HasSubstr("No space left on device"));
    EXPECT_THAT(result.out + result.err, Not(HasSubstr("reweave replay ")));
    if (result.err.find("the deadlock found with --seed") == std::string::npos) continue;
    EXPECT_THAT(result.err, HasSubstr("lock_order.cpp:13"));
    break;
  }
  EXPECT_EQ(checked_count(), 1);
}

TEST_F(Campaign, WhatAKilledCampaignStoredReplays) {
  Process campaign(cli_command("run", {"--time", "10m", "--record", "all", "--", shop_, "agree"}));
  ASSERT_TRUE(eventually([&] { return !ids_in(archive()).empty(); }));
  campaign.signal_group(SIGKILL);
  campaign.wait();
  EXPECT_GT(checked_count(), 0);
  const nlohmann::json last = cli("list").json().back();
  EXPECT_EQ(cli("replay", {last["id"]})["trace_hash"], last["trace_hash"]);
}

TEST_F(Campaign, EightOfThemShareANewArchive) {
  std::deque<Process> campaigns;
  for (int seed = 1; seed <= 8; ++seed) {
    campaigns.emplace_back(cli_command("run", {"--seed", std::to_string(seed), "--jobs", "1", "--runs", "20",
                                               "--record", "all", "--", shop_, "agree"}));
  }
  for (Process& campaign : campaigns) {
    EXPECT_EQ(cli("list").exit_code, 0);
    const Result result = campaign.wait();
    EXPECT_EQ(result.exit_code, 0) << result;
  }
  EXPECT_EQ(checked_count(), 8 * 20);
}

}  // namespace
}  // namespace reweave::test
