// Who can read a new archive, and what is left of a removed recording.
#include <sys/stat.h>

#include <random>

#include "recorder/archive/database.h"
#include "recorder/archive/recording_file.h"
#include "tests/archive/fixture.h"

namespace reweave::test {
namespace {

namespace fs = std::filesystem;

class Privacy : public ArchiveTest {
 protected:
  /// Creates an archive as a user would who has no umask.
  void import_into(const std::string& name) const {
    recorder::write_recording_file(folder() / "bug.rwv", sample(1));
    const Result imported = run_command({REWEAVE_BINARY, "import", "--archive", name, "bug.rwv"},
                                        {.directory = folder().path(), .prepare = [] { ::umask(0); }});
    EXPECT_EQ(imported.exit_code, 0) << imported;
  }

  [[nodiscard]] fs::perms mode_of(const std::string& name) const {
    return fs::status(folder() / name).permissions();
  }

  /// Whether the data file has any of the pieces of `secret`, which must not compress.
  [[nodiscard]] bool holds_part_of(std::string_view secret) const {
    constexpr std::size_t kPiece = 12;
    const std::string bytes = read_file(data_file());
    for (std::size_t at = 0; at + kPiece <= secret.size(); at += std::max(kPiece, secret.size() / 64)) {
      if (bytes.find(secret.substr(at, kPiece)) != std::string::npos) return true;
    }
    return false;
  }
};

TEST_F(Privacy, ANewArchiveIsItsOwnersAlone) {
  for (const std::string name : {"a", "parent/b/", "c/."}) {
    import_into(name);
    EXPECT_EQ(mode_of(name), fs::perms{0700}) << name;
    for (const char* file : {"/data.mdb", "/lock.mdb", "/.gitignore"}) {
      EXPECT_EQ(mode_of(name + file), fs::perms{0600}) << name << file;
    }
  }
  EXPECT_EQ(mode_of("parent"), fs::perms{0777});
}

TEST_F(Privacy, WhatTheUserHasSharedStaysShared) {
  fs::create_directory(archive());
  fs::permissions(archive(), fs::perms{0775});
  import_into("archive");
  EXPECT_EQ(mode_of("archive"), fs::perms{0775});
  EXPECT_EQ(mode_of("archive/data.mdb"), fs::perms{0600});
  fs::permissions(data_file(), fs::perms{0660});
  fs::remove(archive() + "/lock.mdb");
  import_into("archive");
  EXPECT_EQ(mode_of("archive/data.mdb"), fs::perms{0660});
  EXPECT_EQ(mode_of("archive/lock.mdb"), fs::perms{0660});
}

TEST_F(Privacy, GitIgnoresTheArchiveAndNothingElse) {
  if (run_command({"sh", "-c", "command -v git"}).exit_code != 0) GTEST_SKIP() << "needs git";
  for (const char* name : {"mixed", "ruled"}) fs::create_directory(folder() / name);
  write_file(folder() / "mixed/notes", "");
  write_file(folder() / "ruled/.gitignore", "*.mdb\n");
  for (const char* name : {"own", "mixed", "ruled"}) import_into(name);
  write_file(folder() / "own/later", "");
  const Result untracked =
      run_command({"sh", "-c", "git init -q . && git ls-files --others --exclude-per-directory=.gitignore"},
                  {.directory = folder().path()});
  EXPECT_EQ(untracked.out, "bug.rwv\nmixed/.gitignore\nmixed/notes\nown/later\nruled/.gitignore\n");
  EXPECT_EQ(read_file(folder() / "ruled/.gitignore"), "*.mdb\n");
}

TEST_F(Privacy, RmAndPruneEraseEveryPartWhetherOrNotTheArchiveIsOpen) {
  for (const bool open : {false, true}) {
    // Within a shared page, on a page of its own, and on many.
    for (const std::size_t size : {200, 3000, 100'000}) {
      for (const std::string verb : {"rm", "prune"}) {
        SCOPED_TRACE(verb + " " + std::to_string(size) + (open ? " open" : ""));
        // `prune` waits a second for an open archive, so once is enough.
        if (open && verb == "prune" && size != 200) continue;
        fs::remove_all(archive());
        std::vector<Recording> stored = samples(1, 5, size);
        stored[4].created = kSampleDate;
        stored[4].input.bytes = noise(size, 77);
        stored[4].launch.command.emplace_back("--password=Xq7-vLp2_Zr9wKd4");
        std::optional<Archive> campaign(std::in_place, archive(), Archive::Mode::write);
        for (Recording& recording : stored) campaign->store({&recording, 1});
        if (!open) campaign.reset();
        const Words secrets{stored[4].run.output, stored[4].input.bytes, stored[4].launch.command.back()};
        for (const std::string& secret : secrets) ASSERT_TRUE(holds_part_of(secret));

        const Result removed =
            verb == "rm" ? cli("rm", {stored[4].id}) : cli("prune", {"--older-than", "2024-05-01T00:00:01"});
        ASSERT_EQ(removed.exit_code, 0) << removed;
        // The process that stored it goes on writing, and must not bring it back.
        if (open) {
          Recording later = sample(9);
          campaign->store({&later, 1});
          campaign.reset();
        }
        for (const std::string& secret : secrets) EXPECT_FALSE(holds_part_of(secret));
        EXPECT_EQ(checked_count(), open ? 5 : 4);
      }
    }
  }
}

TEST_F(Privacy, ErasingHarmsNothingAmongManyStoresAndRemovals) {
  std::minstd_rand random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp): the test must repeat.
  Archive open(archive(), Archive::Mode::write);
  std::vector<Recording> kept;
  for (std::uint32_t round = 0; round < 12; ++round) {
    std::vector<Recording> batch = samples(round * 100, 60, 100 + (random() % 2 * (random() % 6000)));
    open.store(batch);
    kept.insert(kept.end(), batch.begin(), batch.end());
    std::ranges::shuffle(kept, random);
    Words ids;
    std::string outputs;
    for (; ids.size() < 40; kept.pop_back()) {
      ids.push_back(kept.back().id);
      outputs += kept.back().run.output;
    }
    open.remove(ids);
    ASSERT_FALSE(holds_part_of(outputs));
    ASSERT_EQ(open.check().intact, kept.size());
  }
}

TEST_F(Privacy, RmErasesWhatKilledProcessesLeft) {
  const Recording secret = fill(archive(), samples(1, 2, 5000))[0];
  fs::copy_file(data_file(), data_file() + ".new");
  write_file(data_file(), read_file(data_file()) + std::string(100'000, '\0') + secret.run.output);
  ASSERT_EQ(cli("rm", {secret.id}).exit_code, 0);
  EXPECT_FALSE(holds_part_of(secret.run.output));
  EXPECT_FALSE(fs::exists(data_file() + ".new"));
}

TEST_F(Privacy, ErasingWaitsForAReaderOfWhatWasRemoved) {
  const Recording secret = fill(archive(), samples(1, 2, 5000))[0];
  recorder::Database reader(archive(), false);
  std::optional<Process> rm;
  reader.read([&](const recorder::Transaction& tables) {
    const std::string_view mapped = tables.get(recorder::Table::runs, 1).value_or("");
    const std::string before(mapped);
    ASSERT_THAT(before, HasSubstr(secret.run.output));
    rm.emplace(cli_command("rm", {secret.id}));
    ASSERT_TRUE(eventually([&] { return cli("list").json().size() == 1; }));
    EXPECT_TRUE(rm->running());
    EXPECT_TRUE(mapped == before);
  });
  ASSERT_TRUE(rm.has_value());
  EXPECT_EQ(rm->wait().exit_code, 0);
  EXPECT_FALSE(holds_part_of(secret.run.output));
}

}  // namespace
}  // namespace reweave::test
