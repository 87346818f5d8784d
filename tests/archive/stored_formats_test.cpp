// The files in format_v1 and format_v2 were written by the release that brought each version, and are never
// made again. If a test here fails, it is the reader that must change.
#include "recorder/archive/recording_file.h"
#include "tests/archive/fixture.h"

namespace reweave::test {
namespace {

namespace fs = std::filesystem;

// Recordings store these numbers, and an enumerator put in before one of them would change what they mean.
static_assert(raw(Op::write_intent) == 55 && raw(ObjectKind::other) == 15 && raw(EventKind::pending) == 11);
static_assert(raw(ChoiceKind::input) == 2 && raw(Blocking::spinning) == 3 && raw(Waker::settle) == 3);
static_assert(raw(ClockMove::late) == 3 && raw(Ending::diverged) == 13 && raw(NoteKind::excerpt) == 12);
static_assert(raw(Clock::late) == 2 && raw(Races::fail) == 2 && raw(Strategy::exhaustive) == 7);
static_assert(raw(Ending::unmodelled) == 16 && raw(NoteKind::argument) == 16 &&
              raw(Topic::calls_explore) == 183);
// The last of each in version 2.
static_assert(raw(Op::exec) == 80 && raw(EventKind::handler) == 13 && raw(ChoiceKind::coarse_dates) == 12);
static_assert(raw(Ending::uses_library) == 19 && raw(NoteKind::doubt) == 25 && raw(Clock::loaded) == 3);
static_assert(raw(Variation::atomics) == 13 && raw(Topic::output_not_matched) == 242);

class StoredFormat : public ArchiveTest, public ::testing::WithParamInterface<int> {
 protected:
  StoredFormat() {
    fs::copy(REWEAVE_SOURCE_DIR "/tests/archive/format_v" + std::to_string(GetParam()), folder().path(),
             fs::copy_options::recursive);
  }

  /// What `list --json` said of the archive when it was written.
  [[nodiscard]] nlohmann::json listed() const {
    return nlohmann::json::parse(read_file(folder() / "list.json"));
  }

  [[nodiscard]] nlohmann::json simplest(const std::string& verdict) const {
    return cli("list", {"--group", "--verdict", verdict}).json().at(0);
  }
};

TEST_P(StoredFormat, TheArchiveIsListedAsItWasAndEveryRecordingIsShown) {
  const nlohmann::json now = cli("list").json();
  const nlohmann::json then = listed();
  ASSERT_EQ(now.size(), then.size());
  EXPECT_EQ(checked_count(), then.size());
  for (std::size_t i = 0; i < then.size(); ++i) {
    for (const auto& [key, value] : then[i].items()) EXPECT_EQ(now[i].at(key), value) << key;
    EXPECT_EQ(cli("show", {then[i]["id"]})["verdict"], then[i]["verdict"]);
  }
}

TEST_P(StoredFormat, EveryFieldIsRead) {
  // Each sample uses every field of its version. A field that is added later must have its default value
  // there.
  Recording expected = GetParam() == 1 ? sample(1) : sample_of_version_2();
  expected.id = ids_in(archive()).at(0);
  EXPECT_EQ(load(expected.id), expected);
}

TEST_P(StoredFormat, TheFileHoldsTheSameRecordings) {
  Words ids;
  recorder::read_recordings(folder() / "all.rwv", [&](Recording recording) {
    recording.origin.imported = false;
    EXPECT_TRUE(recording == load(recording.id)) << recording.id;
    ids.push_back(recording.id);
  });
  EXPECT_EQ(ids, ids_in(archive()));
}

TEST_P(StoredFormat, ReportsNeedNeitherProgramNorSource) {
  EXPECT_THAT(cli_text("show", {simplest("race")["id"]}).out, HasSubstr("racy.cpp:"));
  const std::string id = cli("list", {"--group", "--test", "lock_order"}).json().at(0)["id"];
  EXPECT_THAT(cli_text("show", {id}).out,
              ::testing::AllOf(HasSubstr("lock_order.cpp:13"), HasSubstr("orders"), HasSubstr("stock")));
}

TEST_P(StoredFormat, TheArchiveCanBeAddedToAndPruned) {
  fill(archive(), {sample(2)});
  EXPECT_EQ(cli("prune")["compacted"], true);
  EXPECT_EQ(checked_count(), listed().size() + 1);
}

TEST_P(StoredFormat, TheScheduleStillLeadsToItsDeadlock) {
  const Result verified = cli("verify", {"lock_order.schedule", "--", program("archive/lock_order")});
  EXPECT_EQ(verified["verdict"], "deadlock") << verified;
  EXPECT_EQ(verified["runs"], 1);
}

INSTANTIATE_TEST_SUITE_P(Version, StoredFormat, ::testing::Values(1, 2), ::testing::PrintToStringParamName());

}  // namespace
}  // namespace reweave::test
