// The schedules in v1 and v2 were exported by the release that brought each version, and are never made
// again. Users commit such files, and `verify` passes over a switch that it cannot follow. So a change that
// shifts the count of any operation would turn their regression tests green without a word. If a test here
// fails, it is reweave that must change.
#include "tests/support/cli.h"

namespace reweave::test {
namespace {

namespace fs = std::filesystem;

const fs::path kPins = REWEAVE_SOURCE_DIR "/tests/pins";

/// Each is VERSION/PROGRAM or VERSION/PROGRAM.ARGUMENT.
std::vector<std::string> pin_names(const std::string& version) {
  std::vector<std::string> names;
  for (const fs::path& file : fs::directory_iterator(kPins / version)) names.push_back(version / file.stem());
  std::ranges::sort(names);
  return names;
}

class OldPin : public CliTest, public ::testing::WithParamInterface<std::string> {};

TEST_P(OldPin, StillReproducesItsBug) {
  const fs::path name = GetParam();
#if _GLIBCXX_RELEASE != 12
  if (name.stem() == "semaphore_oversleep") GTEST_SKIP() << "the bug is that of libstdc++ 12";
#endif
  Words words{kPins / (GetParam() + ".schedule"),     "--runs", "1", "--no-shrink", "--",
              program("pins/" + name.stem().native())};
  if (name.has_extension()) words.push_back(name.extension().native().substr(1));
  const Result verified = cli("verify", words);
  EXPECT_EQ(verified["reproduced"], true) << verified;
  // In version 1 a child ends in real time, so the bug may come before the last switch.
  if (name == "v1/system_calls.children") return;
  EXPECT_EQ(verified["switches_reached"], verified["switches"]) << verified;
}

std::string name_of_pin(const ::testing::TestParamInfo<std::string>& pin) {
  std::string name = fs::path(pin.param).filename();
  std::ranges::replace(name, '.', '_');
  return name;
}

INSTANTIATE_TEST_SUITE_P(Version1, OldPin, ::testing::ValuesIn(pin_names("v1")), name_of_pin);
INSTANTIATE_TEST_SUITE_P(Version2, OldPin, ::testing::ValuesIn(pin_names("v2")), name_of_pin);

using OldReplay = CliTest;

TEST_F(OldReplay, IsFollowedIfItCannotBeExact) {
  const auto replay = [this](const std::string& schedule) {
    write_file(folder() / "pin", schedule);
    return cli("replay", {"pin", "--", program("pins/philosophers")});
  };
  std::string schedule = read_file(kPins / "v1/philosophers.schedule");
  EXPECT_EQ(replay(schedule)["exact"], true);

  // As if the first release had made other steps.
  schedule.replace(schedule.find("\nhash ") + 6, 4, "0000");
  const Result followed = replay(schedule);
  EXPECT_EQ(followed["verdict"], "deadlock") << followed;
  EXPECT_EQ(followed["exact"], false);

  schedule.replace(schedule.find('1'), 1, "2");
  EXPECT_EQ(replay(schedule)["verdict"], "inconclusive");
}

TEST(OldPins, NoneIsMissing) {
  EXPECT_EQ(pin_names("v1").size(), 23);
  EXPECT_EQ(pin_names("v2").size(), 27);
}

}  // namespace
}  // namespace reweave::test
