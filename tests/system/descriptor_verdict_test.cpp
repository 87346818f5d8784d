// Which waits on sockets and files are durable, and what is left to the kernel.
#include "tests/system/fixture.h"

namespace reweave::test {
namespace {

using ::testing::HasSubstr;

class DescriptorVerdict : public SystemTest {
 protected:
  Result run(Words arguments, Words flags = {"--runs", "1"}) const {
    arguments.insert(arguments.begin(), program("system/descriptor_verdicts"));
    flags.emplace_back("--no-shrink");
    return hunt(flags, arguments);
  }
};

TEST_F(DescriptorVerdict, AConnectionIsDurableAgainOnceAChildHasEnded) {
  expect_replayable(run({"silent_connection_after_a_child"}), "deadlock");
}

TEST_F(DescriptorVerdict, AConnectionCanOutlastItsRun) {
  const Result result = run_command({program("system/lasting_connection"), folder().path() / "lasting"});
  EXPECT_EQ(result.exit_code, 0) << result;
}

TEST_F(DescriptorVerdict, FindsAResetThatNeedsOneOrder) {
  const Result found = run({"close_races_a_request"}, {"--runs", "200"});
  expect_replayable(found, "failure");
  EXPECT_THAT(output_of(found), HasSubstr("read(client"));
}

TEST_F(DescriptorVerdict, AFeatureThatIsNotModelledIsInconclusive) {
  const Result found = run({"signal_driven_socket"});
  EXPECT_EQ(found["verdict"], "inconclusive") << found;
  EXPECT_THAT(report_of(found), HasSubstr("O_ASYNC"));
}

TEST_F(DescriptorVerdict, InotifyIsDurableOnlyOnTheRunsOwnFiles) {
  const Result own = run({"watch_a_quiet_folder"});
  expect_replayable(own, "deadlock");
  EXPECT_THAT(report_of(own), HasSubstr("(inotify)"));
  const Result shared = run({"watch_a_quiet_folder", "/proc"}, {"--hang-timeout", "200ms"});
  EXPECT_EQ(shared["verdict"], "hang") << shared;
}

TEST_F(DescriptorVerdict, OnlyTheRunsOwnFilesGoUnsynced) {
  const Result own = run({"sync_without_a_disk"});
  EXPECT_EQ(own["verdict"], "pass") << own;
  const Result shared = run({"sync_without_a_disk", folder().path()});
  ASSERT_EQ(shared["verdict"], "failure") << shared;
  EXPECT_THAT(output_of(shared), HasSubstr("fdatasync(fd)"));
}

}  // namespace
}  // namespace reweave::test
