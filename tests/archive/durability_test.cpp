// Killed writers, full disks, read-only folders, and many processes at once.
#include <fcntl.h>
#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <csignal>
#include <deque>
#include <iostream>
#include <sstream>

#include "recorder/archive/file.h"
#include "recorder/archive/recording_file.h"
#include "tests/archive/fixture.h"

namespace reweave::test {
namespace {

namespace fs = std::filesystem;

/// A forked copy of the test that runs `body`. Its exit status is 0 unless that throws.
class Child {
 public:
  explicit Child(const std::function<void()>& body) : pid_(::fork()) {
    if (pid_ < 0) throw std::runtime_error("cannot fork");
    if (pid_ != 0) return;
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    try {
      body();
    } catch (const std::exception& problem) {
      std::cerr << problem.what() << '\n';
      ::_exit(1);
    }
    ::_exit(0);
  }
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child() {
    if (pid_ != 0 && ::kill(pid_, SIGKILL) == 0) wait();
  }

  int wait() {
    int status = 0;
    ::waitpid(std::exchange(pid_, 0), &status, 0);
    return status;
  }

 private:
  pid_t pid_;
};

class Durability : public ArchiveTest {
 protected:
  /// Runs a command with a fault at its first change to a file, then at its second, and so on until it ends
  /// before the fault. `prepare` comes before each attempt, and `inspect` after.
  void at_every_change(const std::string& fault, const std::string& verb, const Words& arguments,
                       const std::function<void()>& prepare,
                       const std::function<void(const Result&)>& inspect) {
    int faults = 0;
    for (;; ++faults) {
      SCOPED_TRACE(fault + "=" + std::to_string(faults + 1));
      fs::remove_all(archive());
      prepare();
      const Result result = cli(verb, arguments,
                                {.environment = {{"LD_PRELOAD", program("archive/faulty_disk.so")},
                                                 {fault, std::to_string(faults + 1)}}});
      if (result.exit_code == 0 && faults > 0) break;
      inspect(result);
      ASSERT_LT(faults, 100);
    }
    EXPECT_GE(faults, 4);
  }

  void write_three_recordings(const std::string& name) const {
    const std::vector<Recording> recordings = samples(100, 3, 20'000);
    recorder::write_recordings(folder() / name, 3, [&](std::uint32_t index) { return recordings[index]; });
  }
};

TEST_F(Durability, WhatWasReportedAsStoredSurvivesAKill) {
  const std::string log = folder() / "reported";
  write_file(log, "");
  for (std::uint32_t round = 0; round < 10; ++round) {
    const std::uintmax_t before = fs::file_size(log);
    const Child killed([&] {
      const recorder::File reported(log, O_WRONLY | O_APPEND);
      Archive writer(archive(), Archive::Mode::write);
      for (std::uint32_t number = round * 1'000'000;; number += 3) {
        std::vector<Recording> batch = samples(number, 3, 3000);
        writer.store(batch);
        for (const Recording& recording : batch) reported.write(recording.id + "\n");
      }
    });
    ASSERT_TRUE(eventually([&] { return fs::file_size(log) > before; }));
  }
  const Archive survivor(archive(), Archive::Mode::read);
  std::istringstream reported(read_file(log));
  for (std::string id; reported >> id;) ASSERT_EQ(survivor.load(id).id, id);
  EXPECT_THAT(survivor.check().problems, IsEmpty());
}

TEST_F(Durability, AKillAtAnyPointOfTheFirstStoreLeavesAnArchiveThatWorks) {
  write_three_recordings("new.rwv");
  at_every_change(
      "KILL_AT", "import", {"new.rwv"}, [] {},
      [&](const Result& result) {
        EXPECT_EQ(result.exit_code, 128 + SIGKILL);
        EXPECT_EQ(checked_count() % 3, 0);
        EXPECT_EQ(cli("import", {"new.rwv"}).exit_code, 0);
        EXPECT_EQ(checked_count(), 3);
      });
}

TEST_F(Durability, AKillOrAFullDiskAtAnyPointOfAPruneLosesNothingThatIsToStay) {
  for (const std::string fault : {"KILL_AT", "FULL_AT"}) {
    std::vector<Recording> stored;
    const auto prepare = [&] { stored = fill(archive(), samples(0, 6, 20'000)); };
    at_every_change(fault, "prune", {"--older-than", "2024-05-01T00:00:04"}, prepare,
                    [&](const Result& result) {
                      if (fault == "FULL_AT") {
                        EXPECT_TRUE(refused(result, "No space left on device"));
                        if (result.err.find("removed 4 and kept 2") != std::string::npos) {
                          EXPECT_EQ(checked_count(), 2);
                        }
                      }
                      EXPECT_THAT(checked_count(), ::testing::AnyOf(2, 6));
                      EXPECT_TRUE(load(stored[4].id) == stored[4]);
                      EXPECT_EQ(cli("prune").exit_code, 0);
                      EXPECT_FALSE(fs::exists(data_file() + ".new"));
                    });
  }
}

TEST_F(Durability, PruneMakesRoomForItsCopyOnAFullDisk) {
  fill(archive(), samples(0, 6, 20'000));
  const Result pruned =
      cli("prune", {"--older-than", "2024-05-01T00:00:04"},
          {.environment = {{"LD_PRELOAD", program("archive/faulty_disk.so")}, {"FULL_UNTIL_FREED", "1"}}});
  ASSERT_EQ(pruned.exit_code, 0) << pruned;
  EXPECT_LT(pruned["bytes_after"].get<int>(), pruned["bytes_before"].get<int>() / 2);
  EXPECT_EQ(checked_count(), 2);
}

TEST_F(Durability, AFullDiskIsNamedAndHarmsNothingStored) {
  write_three_recordings("new.rwv");
  at_every_change(
      "FULL_AT", "import", {"new.rwv"}, [&] { fill(archive(), samples(1, 2)); },
      [&](const Result& result) {
        EXPECT_TRUE(refused(result, "No space left on device"));
        EXPECT_EQ(checked_count(), 2);
        EXPECT_EQ(cli("import", {"new.rwv"})["added"], 3);
      });
}

TEST_F(Durability, AFileThatCannotBeWrittenWholeLeavesTheOldOne) {
  fill(archive(), samples(1, 3, 100'000));
  write_file(folder() / "out.rwv", "precious");
  const auto limit_files = [] {
    const rlimit size{150'000, 150'000};
    ::setrlimit(RLIMIT_FSIZE, &size);
  };
  EXPECT_TRUE(refused(cli("pack", {"-o", "out.rwv"}, {.prepare = limit_files}), "out.rwv: File too large"));
  EXPECT_EQ(read_file(folder() / "out.rwv"), "precious");
  EXPECT_EQ(std::distance(fs::directory_iterator(folder().path()), {}), 2);
}

TEST_F(Durability, AReadOnlyArchiveCanBeReadAndSaysWhyItCannotBeWritten) {
  const std::string id = fill(archive(), samples(1, 2))[0].id;
  write_three_recordings("new.rwv");
  // Root ignores permissions unless it gives this up. For anyone else the call fails, and need not succeed.
  const Options as_a_user{.prepare = [] { ::prctl(PR_CAPBSET_DROP, CAP_DAC_OVERRIDE); }};
  for (const bool has_lock_file : {true, false}) {
    if (!has_lock_file) fs::remove(archive() + "/lock.mdb");
    for (const auto& file : fs::directory_iterator(archive())) fs::permissions(file, fs::perms{0444});
    fs::permissions(archive(), fs::perms{0555});
    EXPECT_EQ(cli("list", {}, as_a_user).json().size(), 2);
    EXPECT_EQ(cli("check", {}, as_a_user)["intact"], 2);
    EXPECT_TRUE(refused(cli("import", {"new.rwv"}, as_a_user), "Permission denied"));
    EXPECT_TRUE(refused(cli("rm", {id}, as_a_user), "Permission denied"));
    fs::permissions(archive(), fs::perms{0755});
  }
  EXPECT_EQ(checked_count(), 2);
}

TEST_F(Durability, EightProcessesWriteToANewArchiveWhileOthersReadAndCompactIt) {
  constexpr std::uint32_t kWriters = 8;
  constexpr std::uint32_t kEach = 10;
  const std::string finished = folder() / "finished";
  std::deque<Child> readers;
  for (const bool compacts : {false, false, true}) {
    readers.emplace_back([&] {
      for (std::size_t seen = 0; !fs::exists(finished); ::usleep(1000)) {
        Archive reader(archive(), compacts ? Archive::Mode::write : Archive::Mode::read);
        if (compacts) reader.prune({});
        const auto [intact, problems] = reader.check();
        if (!problems.empty() || intact < std::exchange(seen, intact)) throw Error("a recording was lost");
      }
    });
  }
  std::deque<Child> writers;
  for (std::uint32_t writer = 0; writer < kWriters; ++writer) {
    writers.emplace_back([&] {
      for (std::uint32_t i = 0; i < kEach; ++i) fill(archive(), samples((writer * kEach) + i, 1, 5000));
    });
  }
  for (Child& writer : writers) EXPECT_EQ(writer.wait(), 0);
  write_file(finished, "");
  for (Child& reader : readers) EXPECT_EQ(reader.wait(), 0);
  EXPECT_EQ(checked_count(), kWriters * kEach);
}

TEST_F(Durability, TheMapGrowsAndAnotherProcessFollows) {
  const std::string go = folder() / "go";
  Child grower([&] {
    if (eventually([&] { return fs::exists(go); })) fill(archive(), samples(1, 7, 10 << 20));
  });
  Archive early(archive(), Archive::Mode::write);
  write_file(go, "");
  ASSERT_EQ(grower.wait(), 0);
  EXPECT_GT(fs::file_size(data_file()), 64 << 20);
  EXPECT_EQ(early.load(early.ids().back()).run.output.size(), 10 << 20);
  std::vector<Recording> more = samples(10, 1);
  early.store(more);
  EXPECT_EQ(early.check().intact, 8);
}

// Pages that one transaction takes and frees are never written, and can leave a sound file short.
TEST_F(Durability, RemovingAndReplacingNeverMakesAnArchiveLookTruncated) {
  for (std::uint32_t round = 0; round < 12; ++round) {
    std::vector<Recording> batch = samples(0, 40, 1500 * (round % 5));
    batch.push_back(batch.back());
    batch.insert(batch.end() - 1, batch.back())->run.output = noise(100'000 * (round + 1), round);
    fill(archive(), batch);
    ASSERT_EQ(checked_count(), 40);
    Words ids = ids_in(archive());
    ids.resize(3 * round);
    Archive(archive(), Archive::Mode::write).remove(ids);
    ASSERT_EQ(checked_count(), 40 - ids.size());
  }
}

TEST_F(Durability, NoDescriptorOfTheArchiveIsInherited) {
  const Archive open(archive(), Archive::Mode::write);
  EXPECT_THAT(run_command({"ls", "-l", "/proc/self/fd"}).out,
              ::testing::AllOf(HasSubstr("memfd"), Not(HasSubstr(archive()))));
}

}  // namespace
}  // namespace reweave::test
