// Archives that are truncated, bit-flipped, foreign or too new.
#include <lmdb.h>

#include "recorder/archive/limits.h"
#include "recorder/archive/lmdb_call.h"
#include "recorder/archive/recording_file.h"
#include "tests/archive/fixture.h"

namespace reweave::test {
namespace {

namespace fs = std::filesystem;
namespace lmdb = recorder::lmdb;

constexpr std::size_t kPage = 4096;

void in_main_table(const std::string& folder, const std::function<void(MDB_txn*, MDB_dbi)>& body) {
  fs::create_directories(folder);
  MDB_env* environment = nullptr;
  MDB_txn* transaction = nullptr;
  MDB_dbi table = 0;
  lmdb::check(mdb_env_create(&environment));
  lmdb::check(mdb_env_open(environment, folder.c_str(), 0, 0666));
  lmdb::check(mdb_txn_begin(environment, nullptr, 0, &transaction));
  lmdb::check(mdb_dbi_open(transaction, nullptr, 0, &table));
  body(transaction, table);
  lmdb::check(mdb_txn_commit(transaction));
  mdb_env_close(environment);
}

void put_in_main_table(const std::string& folder, std::string_view key, std::string_view value) {
  in_main_table(folder, [&](MDB_txn* transaction, MDB_dbi table) {
    MDB_val name = lmdb::value_of(key);
    MDB_val data = lmdb::value_of(value);
    lmdb::check(mdb_put(transaction, table, &name, &data, 0));
  });
}

std::string stored_format(const std::string& folder) {
  std::string version;
  in_main_table(folder, [&](MDB_txn* transaction, MDB_dbi table) {
    MDB_val name = lmdb::value_of("reweave-format");
    MDB_val data{};
    lmdb::check(mdb_get(transaction, table, &name, &data));
    version = lmdb::view_of(data);
  });
  return version;
}

class Damage : public ArchiveTest {
 protected:
  void expect_refused_and_untouched(std::string_view cause) const {
    recorder::write_recording_file(folder() / "new.rwv", sample(77));
    const std::string before = read_file(data_file());
    EXPECT_TRUE(refused(cli("list"), cause));
    EXPECT_TRUE(refused(cli("check"), cause));
    EXPECT_TRUE(refused(cli("import", {"new.rwv"}), cause));
    EXPECT_TRUE(refused(cli("prune", {"--max-size", "0"}), cause));
    EXPECT_TRUE(read_file(data_file()) == before);
  }

  void flip_bit(std::size_t offset, unsigned bit = 0) const {
    std::string bytes = read_file(data_file());
    bytes.at(offset) = static_cast<char>(bytes.at(offset) ^ (1U << bit));
    write_file(data_file(), bytes);
  }

  void flip_within(std::string_view bytes) const {
    flip_bit(read_file(data_file()).find(bytes.substr(20, 16)));
  }
};

TEST_F(Damage, AForeignDatabase) {
  put_in_main_table(archive(), "customer", "42");
  expect_refused_and_untouched("some other LMDB database");
}

TEST_F(Damage, AFileThatIsNoDatabase) {
  fs::create_directory(archive());
  write_file(data_file(), noise(5 * kPage, 1));
  expect_refused_and_untouched("not a reweave archive");
}

TEST_F(Damage, ANewerFormat) {
  fill(archive(), {sample(1)});
  put_in_main_table(archive(), "reweave-format", "99");
  expect_refused_and_untouched("format version 99, and this reweave reads up to " +
                               std::to_string(kFormatVersion));
}

TEST_F(Damage, AnOlderFormatIsRaisedOnlyByStoringARecording) {
  const auto stored = fill(archive(), samples(1, 3));
  put_in_main_table(archive(), "reweave-format", "1");
  EXPECT_EQ(cli("pack", {"-o", "all.rwv"})["recordings"], 3);
  EXPECT_EQ(cli("import", {"all.rwv"})["added"], 0);
  EXPECT_EQ(cli("rm", {stored[2].id}).exit_code, 0);
  EXPECT_EQ(cli("prune", {"--older-than", "2024-05-01T00:00:02"})["removed"], 1);
  EXPECT_EQ(stored_format(archive()), "1");
  fill(archive(), {sample(4)});
  EXPECT_EQ(stored_format(archive()), std::to_string(kFormatVersion));
}

TEST_F(Damage, NothingIsErasedWherePagesDoNotAddUp) {
  const auto stored = fill(archive(), samples(1, 2, 20'000));
  // The page count of a large value, which would otherwise give pages of its neighbour away.
  const std::size_t page = read_file(data_file()).find(stored[0].run.output) / kPage * kPage;
  flip_bit(page + 12, 3);
  EXPECT_TRUE(refused(cli("prune"), "the bytes were not erased"));
  EXPECT_EQ(checked_count(), 2);
}

TEST_F(Damage, ATruncatedFile) {
  fill(archive(), samples(1, 3, 2000));
  const std::string whole = read_file(data_file());
  for (const std::size_t size : {0UL, 100UL, kPage, 2 * kPage, whole.size() / 2, whole.size() - 1}) {
    SCOPED_TRACE(size);
    write_file(data_file(), whole.substr(0, size));
    expect_refused_and_untouched("damaged");
  }
}

TEST_F(Damage, AFileTruncatedWhileItIsOpen) {
  fill(archive(), {sample(1)});
  const auto list_after_truncation = [&] {
    const Archive open(archive(), Archive::Mode::read);
    fs::resize_file(data_file(), 2 * kPage);
    static_cast<void>(open.list());
  };
  EXPECT_EXIT(list_after_truncation(), ::testing::ExitedWithCode(2), "is damaged");
}

TEST_F(Damage, AChangedTransactionNumberDoesNotHideTheLastRecordings) {
  fill(archive(), {sample(1)});
  flip_bit(kPage + 144, 5);
  expect_refused_and_untouched("headers disagree");
}

TEST_F(Damage, OneBadRecordingIsNamedAndTheOthersStayUsable) {
  const auto stored = fill(archive(), samples(1, 3, 500));
  flip_within(stored[1].run.output);
  EXPECT_THAT([&] { static_cast<void>(load(stored[1].id)); }, ThrowsMessage<Error>(HasSubstr("checksum")));
  EXPECT_EQ(load(stored[2].id), stored[2]);
  const Result checked = cli("check");
  EXPECT_TRUE(refused(checked, stored[1].id));
  EXPECT_EQ(checked["intact"], 2);

  const Result rescue = run_command({REWEAVE_BINARY, "merge", "--archive", folder() / "new", archive()});
  EXPECT_TRUE(refused(rescue, stored[1].id));
  EXPECT_THAT(ids_in(folder() / "new"), ElementsAre(stored[0].id, stored[2].id));

  EXPECT_EQ(cli("rm", {stored[1].id}).exit_code, 0);
  EXPECT_EQ(checked_count(), 2);
}

TEST_F(Damage, ABadSummaryCanBeRemoved) {
  std::vector<Recording> stored = samples(1, 2);
  stored[0].cause = "a cause that is long enough to be found in the file";
  stored = fill(archive(), stored);
  flip_within(stored[0].cause);
  EXPECT_TRUE(refused(cli("list"), "`reweave check` tells which"));
  EXPECT_TRUE(refused(cli("check"), stored[0].id));
  EXPECT_EQ(cli("rm", {stored[0].id}).exit_code, 0);
  EXPECT_THAT(ids_in(archive()), ElementsAre(stored[1].id));
}

TEST_F(Damage, StoringAgainRepairsARecordingAndWhatItShares) {
  std::vector<Recording> stored = samples(1, 2, 500);
  for (Recording& recording : stored) recording.input.bytes = noise(500, 9);
  stored = fill(archive(), stored);
  flip_within(stored[0].input.bytes);
  flip_within(stored[0].run.output);
  EXPECT_EQ(cli("check")["intact"], 0);
  recorder::write_recording_file(folder() / "copy.rwv", stored[0]);
  EXPECT_EQ(cli("import", {"copy.rwv"}).exit_code, 0);
  EXPECT_EQ(checked_count(), 2);
}

// Page headers, where LMDB itself crashes, and a spread of the other bytes in use.
TEST_F(Damage, NoFlippedBitGivesACrashOrAWrongRecording) {
  fill(archive(), samples(1, 4));
  ASSERT_EQ(cli("prune").exit_code, 0);
  const std::string sound = read_file(data_file());
  const std::string recordings = cli_text("pack", {"-o", "/dev/stdout"}).out;
  int refusals = 0;
  for (std::size_t offset = 0; offset < sound.size(); ++offset) {
    const bool in_header = offset % kPage >= 10 && offset % kPage < 20;
    if (!in_header && (sound[offset] == 0 || fold(1, offset) % 16 != 0)) continue;
    write_file(data_file(), sound);
    flip_bit(offset, fold(2, offset) % 8);
    const Result result = cli_text("pack", {"-o", "/dev/stdout"});
    if (result.exit_code == 0) {
      EXPECT_TRUE(result.out == recordings) << "at " << offset;
    } else {
      EXPECT_TRUE(refused(result, "reweave: ")) << "at " << offset;
      ++refusals;
    }
  }
  EXPECT_GT(refusals, 50);
}

}  // namespace
}  // namespace reweave::test
