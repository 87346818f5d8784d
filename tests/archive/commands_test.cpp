// list, rm, prune, pack, import and merge, as a user calls them.
#include <sys/stat.h>

#include "recorder/archive/recording_file.h"
#include "tests/archive/fixture.h"

namespace reweave::test {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

class Commands : public ArchiveTest {
 protected:
  [[nodiscard]] Words listed(const Words& arguments) const {
    Words ids;
    for (const auto& entry : cli("list", arguments).json()) ids.push_back(entry.at("id"));
    return ids;
  }
};

Recording dated(Recording recording, std::chrono::seconds age) {
  recording.created = std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now()) - age;
  return recording;
}

TEST_F(Commands, ListDescribesEachRecording) {
  EXPECT_EQ(cli("list").json(), nlohmann::json::array());
  const std::string id = fill(archive(), {sample(61)})[0].id;
  const nlohmann::json entry = cli("list").json().at(0);
  EXPECT_EQ(entry["id"], id);
  EXPECT_EQ(entry["verdict"], "deadlock");
  EXPECT_EQ(entry["created"], "2024-05-01T00:01:01Z");
  EXPECT_EQ(entry["test"], "./shop --orders 2");
  EXPECT_EQ(entry["steps"], 20);
  EXPECT_THAT(cli_text("list").out,
              ::testing::ContainsRegex(id + " .* deadlock .* ./shop --orders 2 .*shop.cpp:33"));
}

TEST_F(Commands, ListFiltersByTestVerdictAndDate) {
  Recording named = sample(86'400, Ending::signal);
  named.launch.test = "Shop.Audit";
  const auto stored = fill(archive(), {sample(0, Ending::completed), named, dated(sample(2), 3h)});
  EXPECT_THAT(listed({"--test", "Audit"}), ElementsAre(stored[1].id));
  EXPECT_THAT(listed({"--verdict", "pass"}), ElementsAre(stored[0].id));
  EXPECT_THAT(listed({"--failures", "--test", "orders"}), ElementsAre(stored[2].id));
  EXPECT_THAT(listed({"--before", "2024-05-02"}), ElementsAre(stored[0].id));
  EXPECT_THAT(listed({"--since", "2024-05-02", "--before", "2024-05-02T00:00:01Z"}),
              ElementsAre(stored[1].id));
  EXPECT_THAT(listed({"--before", "2024-05-02 02:00+02:00"}), ElementsAre(stored[0].id));
  EXPECT_THAT(listed({"--since", "4h"}), ElementsAre(stored[2].id));
  EXPECT_THAT(listed({"--since", "2h"}), IsEmpty());
}

TEST_F(Commands, ABadValueIsNamedAndRemovesNothing) {
  fill(archive(), {sample(1)});
  EXPECT_TRUE(refused(cli("list", {"--verdict", "crash"}), "'crash' is not one of pass, failure"));
  for (const char* wrong : {"30", "yesterday", "01/02/2024", "01-02-24", "2024-02-30", "-3d", "nan d", ""}) {
    EXPECT_TRUE(refused(cli("prune", {"--older-than", wrong}), "--older-than")) << wrong;
  }
  for (const char* wrong : {"big", "-1", "1,5G", "3X", ""}) {
    EXPECT_TRUE(refused(cli("prune", {"--max-size", wrong}), "--max-size")) << wrong;
  }
  EXPECT_TRUE(refused(cli("prune", {"--older-than", "1d", "--", "./other"}), "takes no program"));
  EXPECT_TRUE(refused(run_command({REWEAVE_BINARY, "list", "--archive", ""}), "--archive"));
  EXPECT_EQ(listed({"--verdict", "DEADLOCK"}).size(), 1);
  EXPECT_EQ(checked_count(), 1);
}

TEST_F(Commands, TextFromARecordingStaysText) {
  Recording odd = sample(1);
  odd.launch.command = {"./a\x1b[2J\nb\xff"};
  fill(archive(), {odd});
  const std::string table = cli_text("list").out;
  EXPECT_EQ(table.find_first_of("\x1b\xff"), std::string::npos);
  EXPECT_EQ(std::ranges::count(table, '\n'), 2);
  EXPECT_EQ(cli("list").json().at(0)["test"], "./a\x1b[2J\nb\uFFFD");
}

TEST_F(Commands, AMistypedArchiveIsNeitherCreatedNorCalledIntact) {
  EXPECT_TRUE(refused(cli("check"), "no archive"));
  EXPECT_TRUE(refused(cli("prune"), "no archive"));
  EXPECT_TRUE(refused(cli("rm", {"ab"}), "no archive"));
  EXPECT_TRUE(refused(cli("merge", {"missing"}), "No such file"));
  EXPECT_TRUE(refused(cli("merge", {"."}), "no archive"));
  EXPECT_FALSE(fs::exists(archive()));
  write_file(archive(), "a file");
  EXPECT_TRUE(refused(cli("list"), "not a folder"));
}

TEST_F(Commands, RmRemovesAllOrNothing) {
  const auto stored = fill(archive(), samples(1, 3));
  EXPECT_TRUE(refused(cli("rm", {stored[0].id, "0000000000"}), "no recording 0000000000"));
  EXPECT_EQ(checked_count(), 3);
  EXPECT_EQ(cli("rm", {stored[0].id.substr(0, 6), stored[2].id})["removed"].size(), 2);
  EXPECT_THAT(listed({}), ElementsAre(stored[1].id));
  EXPECT_EQ(load(stored[1].id), stored[1]);
}

TEST_F(Commands, PruneByAgeGivesTheSpaceBackAndKeepsTheFilesMode) {
  std::vector<Recording> recordings = samples(1, 20, 100'000);
  recordings[0].input.bytes = noise(1 << 20, 0);
  recordings.push_back(dated(sample(99), 29 * 24h));
  recordings = fill(archive(), recordings);
  fs::permissions(data_file(), fs::perms{0660});

  const Result pruned = cli("prune", {"--older-than", "30d"});
  EXPECT_EQ(pruned["removed"], 20);
  EXPECT_GT(pruned["bytes_before"], 3'000'000);
  EXPECT_LT(fs::file_size(data_file()), 50'000);
  EXPECT_EQ(fs::status(data_file()).permissions(), fs::perms{0660});
  EXPECT_EQ(load(recordings.back().id), recordings.back());
  fill(archive(), samples(1, 2));
  EXPECT_EQ(checked_count(), 3);
}

TEST_F(Commands, PruneBySizeTakesPassesFirstAndNoMoreThanItMust) {
  std::vector<Recording> recordings = samples(1, 20, 100'000);
  recordings.back().run.outcome.ending = Ending::completed;
  recordings = fill(archive(), recordings);
  EXPECT_EQ(cli("prune", {"--max-size", "1 MiB"})["kept"], 9);
  EXPECT_LE(fs::file_size(data_file()), 1 << 20);
  const Words kept = listed({});
  EXPECT_EQ(kept.front(), recordings[10].id);
  EXPECT_EQ(kept.back(), recordings[18].id);
}

TEST_F(Commands, PruneBySizeKeepsTheRestIfTheNewestDoesNotFit) {
  // Far too large, and too large only with the pages that lead to it.
  for (const std::size_t size : {3 << 20, (1 << 20) - 20'000}) {
    for (const bool shared : {false, true}) {
      fs::remove_all(archive());
      std::vector<Recording> recordings = samples(1, 4);
      (shared ? recordings[3].input.bytes : recordings[3].run.output) = noise(size, 1);
      recordings = fill(archive(), recordings);
      EXPECT_EQ(cli("prune", {"--max-size", "1M"})["ids"], Words{recordings[3].id});
      EXPECT_EQ(checked_count(), 3);
    }
  }
}

TEST_F(Commands, PruneBySizeFillsTheSizeWithTheNewestOfManySmallRecordings) {
  const auto stored = fill(archive(), samples(1, 2000, 100));
  EXPECT_EQ(cli("prune", {"--max-size", std::to_string(fs::file_size(data_file()))})["removed"], 0);
  ASSERT_EQ(cli("prune", {"--max-size", "400K"}).exit_code, 0);
  EXPECT_LE(fs::file_size(data_file()), 400 << 10);
  EXPECT_GE(fs::file_size(data_file()), 360 << 10);
  EXPECT_EQ(listed({}).back(), stored.back().id);
}

TEST_F(Commands, PruneRefusesASizeThatNothingFits) {
  fill(archive(), samples(1, 3, 100'000));
  const std::string before = read_file(data_file());
  for (const char* size : {"0", "500", "100K"}) {
    EXPECT_TRUE(refused(cli("prune", {"--max-size", size}), "no recording fits")) << size;
    EXPECT_TRUE(refused(cli("prune", {"--max-size", size, "--dry-run"}), "no recording fits")) << size;
  }
  EXPECT_TRUE(refused(cli("prune", {"--max-size", "500", "--older-than", "1d"}), "no recording fits"));
  EXPECT_TRUE(read_file(data_file()) == before);
  EXPECT_EQ(cli("prune", {"--max-size", "100K", "--older-than", "0s"})["removed"], 3);
}

TEST_F(Commands, ADryRunSaysWhatPruneWillDoAndChangesNothing) {
  const auto stored = fill(archive(), samples(1, 5, 100'000));
  const std::string before = read_file(data_file());
  const Result planned = cli("prune", {"--max-size", "350K", "--dry-run"});
  EXPECT_EQ(planned["ids"], (Words{stored[0].id, stored[1].id}));
  EXPECT_THAT(cli_text("prune", {"--max-size", "350K", "--dry-run"}).out,
              HasSubstr(stored[1].id + "\nwould remove 2 recordings and keep 3"));
  EXPECT_TRUE(read_file(data_file()) == before);
  const Result pruned = cli("prune", {"--max-size", "350K"});
  for (const char* key : {"ids", "removed", "kept", "bytes_after"})
    EXPECT_EQ(planned[key], pruned[key]) << key;
}

TEST_F(Commands, PruneLeavesTheFileToAProcessThatHasItOpen) {
  fill(archive(), samples(1, 5, 100'000));
  std::vector<Recording> later = samples(10, 1);
  {
    Archive campaign(archive(), Archive::Mode::write);
    const Result pruned = cli("prune", {"--older-than", "1d"});
    EXPECT_EQ(pruned["removed"], 5);
    EXPECT_EQ(pruned["compacted"], false);
    campaign.store(later);
  }
  EXPECT_LT(cli("prune")["bytes_after"], 50'000);
  EXPECT_THAT(listed({}), ElementsAre(later[0].id));
}

TEST_F(Commands, ImportKeepsEverythingAndMarksTheRecording) {
  recorder::write_recording_file(folder() / "bug.rwv", sample(1));
  const Result imported = cli("import", {"bug.rwv"});
  Recording expected = fill(folder() / "other", {sample(1)})[0];
  expected.origin.imported = true;
  EXPECT_EQ(load(imported["id"]), expected);
  EXPECT_EQ(cli("import", {"bug.rwv"})["already_present"], 1);
}

TEST_F(Commands, PackWritesTheChosenRecordingsToAFileOrAStream) {
  const auto stored = fill(archive(), {sample(1), sample(2, Ending::completed), sample(3)});
  EXPECT_EQ(cli("pack", {"--failures", "-o", "bugs.rwv"})["recordings"], 2);
  Words ids;
  recorder::read_recordings(folder() / "bugs.rwv",
                            [&](const Recording& recording) { ids.push_back(recording.id); });
  EXPECT_THAT(ids, ElementsAre(stored[0].id, stored[2].id));
  EXPECT_EQ(cli_text("pack", {"--failures", "-o", "/dev/stdout"}).out, read_file(folder() / "bugs.rwv"));
  EXPECT_THAT([&] { recorder::read_recording_file(folder() / "bugs.rwv"); },
              ThrowsMessage<Error>(HasSubstr("several")));
  EXPECT_TRUE(refused(cli("pack", {"-o", "no/such/folder"}), "cannot write no/such/folder"));
}

TEST_F(Commands, RecordingsCanComeThroughAPipe) {
  const auto stored = fill(folder() / "theirs", samples(1, 2, 3 << 20));
  const Result piped = run_command(
      {"sh", "-c", R"("$0" pack --archive theirs -o - | "$0" import --archive archive -)", REWEAVE_BINARY},
      {.directory = folder().path()});
  EXPECT_EQ(piped.exit_code, 0) << piped;
  EXPECT_THAT(listed({}), ElementsAre(stored[0].id, stored[1].id));
}

TEST_F(Commands, StandardOutputTakesRecordingsUnlessItIsATerminalOrWantedForJson) {
  const std::string id = fill(archive(), {sample(1)})[0].id;
  ASSERT_EQ(cli("export", {id, "-o", "bug.rwv"}).exit_code, 0);
  EXPECT_EQ(cli_text("export", {id, "-o", "-"}).out, read_file(folder() / "bug.rwv"));
  EXPECT_TRUE(refused(cli("export", {id, "-o", "-"}), "--json"));
  EXPECT_TRUE(refused(cli("pack", {"-o", "-"}), "--json"));
  EXPECT_TRUE(refused(cli("pack", {"-o", "/dev/ptmx"}), "is not text"));
}

TEST_F(Commands, AFileThatHasLostItsBeginningIsNotTakenForASchedule) {
  write_file(folder() / "empty.rwv", "");
  write_file(folder() / "page.rwv", "<html>Please sign in</html>");
  for (const char* command : {"import", "merge", "show"}) {
    EXPECT_TRUE(refused(cli(command, {"empty.rwv"}), "empty.rwv is damaged: it is empty"));
    EXPECT_TRUE(refused(cli(command, {"page.rwv"}), "page.rwv is not a recording file"));
  }
}

TEST_F(Commands, MergeTakesAnArchiveByItsDataFileToo) {
  fill(folder() / "theirs", samples(1, 2));
  EXPECT_EQ(cli("merge", {"theirs/data.mdb"})["added"], 2);
}

TEST_F(Commands, PackWillNotWriteOverTheArchive) {
  fill(archive(), {sample(1)});
  EXPECT_TRUE(refused(cli("pack", {"-o", data_file()}), "is an archive's own file"));
  EXPECT_EQ(checked_count(), 1);
}

TEST_F(Commands, MergeIsIdempotentAndGroupsEqualFailures) {
  Recording elsewhere = sample(4);
  elsewhere.cause = "shop.cpp:70";
  const auto ours = fill(archive(), {sample(1)});
  const auto theirs =
      fill(folder() / "a", {sample(1), sample(2, Ending::deadlock, 5), sample(3, Ending::completed)});
  recorder::write_recording_file(folder() / "b.rwv", elsewhere);
  const std::string source_before = read_file(folder() / "a/data.mdb");

  const Result merged = cli("merge", {"a", "b.rwv", archive()});
  EXPECT_EQ(merged["added"], 3);
  ASSERT_EQ(merged["failures"].size(), 2) << merged;
  EXPECT_EQ(merged["failures"][0]["count"], 2);
  EXPECT_EQ(merged["failures"][0]["id"], theirs[1].id);
  EXPECT_EQ(merged["failures"][1]["cause"], "shop.cpp:70");
  EXPECT_EQ(cli("list", {"--group"}).json(), merged["failures"]);
  EXPECT_FALSE(load(ours[0].id).origin.imported);
  EXPECT_TRUE(load(theirs[1].id).origin.imported);

  const std::string before = read_file(data_file());
  EXPECT_EQ(cli("merge", {"b.rwv", "a"})["added"], 0);
  EXPECT_TRUE(read_file(data_file()) == before);
  EXPECT_TRUE(read_file(folder() / "a/data.mdb") == source_before);
}

TEST_F(Commands, MergeTakesTheSoundSourcesAndNamesTheOthers) {
  fill(folder() / "a", samples(1, 600));
  write_file(folder() / "empty.rwv", "");
  const Result merged = cli("merge", {"empty.rwv", "a"});
  EXPECT_TRUE(refused(merged, "empty.rwv is damaged"));
  EXPECT_EQ(merged["added"], 600);
  EXPECT_EQ(checked_count(), 600);
}

}  // namespace
}  // namespace reweave::test
