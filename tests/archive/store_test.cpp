// The Archive class, on a sound disk.
#include "tests/archive/fixture.h"

namespace reweave::test {
namespace {

using Store = ArchiveTest;

TEST_F(Store, GivesBackEveryField) {
  const auto stored = fill(archive(), {sample(1), sample(2, Ending::completed)});
  EXPECT_EQ(load(stored[0].id), stored[0]);
  EXPECT_EQ(load(stored[1].id), stored[1]);
}

TEST_F(Store, GivesBackATraceOfSeveralChunks) {
  const auto stored = fill(archive(), {sample(1, Ending::deadlock, 150'000)});
  EXPECT_TRUE(load(stored[0].id) == stored[0]);
}

TEST_F(Store, DropsThePartOfAnEventThatAKilledWorkerLeft) {
  Recording cut = sample(1);
  cut.run.trace.events.push_back(0);
  EXPECT_EQ(load(fill(archive(), {cut})[0].id).run, sample(1).run);
}

TEST_F(Store, ReadingAMissingArchiveCreatesNothing) {
  EXPECT_THAT(ids_in(archive()), IsEmpty());
  EXPECT_THAT([&] { std::ignore = load("abc"); }, ThrowsMessage<Error>(HasSubstr("no recording abc")));
  EXPECT_FALSE(std::filesystem::exists(archive()));
}

TEST_F(Store, KeepsAFailureOnceWhicheverCampaignFoundIt) {
  Recording again = sample(1);
  again.origin.seed = 99;
  again.launch.directory = "/elsewhere";
  const auto stored = fill(archive(), {sample(1), again});
  EXPECT_THAT(ids_in(archive()), ElementsAre(stored[0].id));
  EXPECT_EQ(load(stored[0].id).launch.directory, "/elsewhere");
}

TEST_F(Store, KeepsEachPassingRunOfACampaign) {
  Recording next = sample(1, Ending::completed);
  ++next.origin.run_number;
  fill(archive(), {sample(1, Ending::completed), next});
  EXPECT_EQ(ids_in(archive()).size(), 2);
}

TEST_F(Store, NeitherAnImportNorAnUnconfirmedCopyReplacesAConfirmedOne) {
  Recording confirmed = sample(1);
  confirmed.origin.confirmed = true;
  Recording imported = confirmed;
  imported.origin.imported = true;
  imported.launch.directory = "/theirs";
  const auto stored = fill(archive(), {confirmed, sample(1), imported});
  EXPECT_EQ(load(stored[0].id), stored[0]);
}

TEST_F(Store, TakesAbbreviatedIdsAndRefusesAmbiguousOnes) {
  std::map<char, int> by_first_digit;
  for (const Recording& recording : fill(archive(), samples(0, 17))) {
    EXPECT_EQ(load(recording.id.substr(0, 7)).id, recording.id);
    ++by_first_digit[recording.id[0]];
  }
  const char common =
      std::ranges::find_if(by_first_digit, [](auto entry) { return entry.second > 1; })->first;
  EXPECT_THAT([&] { std::ignore = load({common}); }, ThrowsMessage<Error>(HasSubstr("ambiguous")));
  for (const char* wrong : {"", "xyz", "-1", "0x12", "00000000000000000"}) {
    EXPECT_THAT([&] { std::ignore = load(wrong); }, ThrowsMessage<Error>(HasSubstr("not a recording's ID")))
        << wrong;
  }
}

TEST_F(Store, ListsOldestFirstAndFilters) {
  Recording named = sample(2, Ending::signal);
  named.launch.test = "Shop.Audit";
  const auto stored = fill(archive(), {sample(3), named, sample(1, Ending::completed)});
  EXPECT_THAT(ids_in(archive()), ElementsAre(stored[2].id, stored[1].id, stored[0].id));
  EXPECT_THAT(ids_in(archive(), {.test = "./shop --orders 2", .failures_only = true}),
              ElementsAre(stored[0].id));
  EXPECT_THAT(ids_in(archive(), {.test = "Shop"}), IsEmpty());
  EXPECT_THAT(ids_in(archive(), {.since = named.created, .before = stored[0].created}),
              ElementsAre(stored[1].id));
}

TEST_F(Store, KeepsACampaignsInputOnce) {
  const std::string input = noise(1 << 20, 1);
  for (std::uint32_t i = 0; i < 10; ++i) {
    Recording recording = sample(i);
    recording.input.bytes = input;
    fill(archive(), {recording});
  }
  EXPECT_LT(std::filesystem::file_size(archive() + "/data.mdb"), 2 << 20);
  EXPECT_TRUE(load(ids_in(archive()).back()).input.bytes == input);
}

TEST_F(Store, RefusesARecordingThatCouldNotBeReadBackAndStoresNoneOfItsBatch) {
  Recording wrong = sample(2);
  wrong.run.trace.append({.kind = EventKind::step, .detail = 77});
  EXPECT_THAT([&] { fill(archive(), {sample(1), wrong}); },
              ThrowsMessage<Error>(HasSubstr("refers to a site")));
  EXPECT_THAT(ids_in(archive()), IsEmpty());
}

}  // namespace
}  // namespace reweave::test
