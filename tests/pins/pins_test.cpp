// The schedules in v1 were exported by the first release, and are never made again. Users commit such files,
// and `verify` passes over a switch that it cannot follow. So a change that shifts the count of any operation
// would turn their regression tests green without a word. If a test here fails, it is reweave that must
// change.
#include "tests/support/cli.h"

namespace reweave::test {
namespace {

namespace fs = std::filesystem;

const fs::path kPins = REWEAVE_SOURCE_DIR "/tests/pins/v1";

/// Each is PROGRAM or PROGRAM.ARGUMENT.
std::vector<std::string> pin_names() {
  std::vector<std::string> names;
  for (const fs::path& file : fs::directory_iterator(kPins)) names.push_back(file.stem());
  std::ranges::sort(names);
  return names;
}

class OldPin : public CliTest, public ::testing::WithParamInterface<std::string> {};

TEST_P(OldPin, StillReproducesItsBug) {
#if _GLIBCXX_RELEASE != 12
  if (GetParam() == "semaphore_oversleep") GTEST_SKIP() << "the bug is that of libstdc++ 12";
#endif
  const fs::path name = GetParam();
  Words words{kPins / (GetParam() + ".schedule"),     "--runs", "1", "--no-shrink", "--",
              program("pins/" + name.stem().native())};
  if (name.has_extension()) words.push_back(name.extension().native().substr(1));
  const Result verified = cli("verify", words);
  EXPECT_EQ(verified["reproduced"], true) << verified;
  // A child ends in real time, so the bug may come before the last switch.
  if (name.extension() == ".children") return;
  EXPECT_EQ(verified["switches_reached"], verified["switches"]) << verified;
}

INSTANTIATE_TEST_SUITE_P(Version1, OldPin, ::testing::ValuesIn(pin_names()), [](const auto& pin) {
  std::string name = pin.param;
  std::ranges::replace(name, '.', '_');
  return name;
});

using OldReplay = CliTest;

TEST_F(OldReplay, IsFollowedIfItCannotBeExact) {
  const auto replay = [this](const std::string& schedule) {
    write_file(folder() / "pin", schedule);
    return cli("replay", {"pin", "--", program("pins/philosophers")});
  };
  std::string schedule = read_file(kPins / "philosophers.schedule");
  EXPECT_EQ(replay(schedule)["exact"], true);

  // As if the first release had made other steps.
  schedule.replace(schedule.find("\nhash ") + 6, 4, "0000");
  const Result followed = replay(schedule);
  EXPECT_EQ(followed["verdict"], "deadlock") << followed;
  EXPECT_EQ(followed["exact"], false);

  schedule.replace(schedule.find('1'), 1, "2");
  EXPECT_EQ(replay(schedule)["verdict"], "inconclusive");
}

TEST(OldPins, NoneIsMissing) { EXPECT_EQ(pin_names().size(), 23); }

}  // namespace
}  // namespace reweave::test
