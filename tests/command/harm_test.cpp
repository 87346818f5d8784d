// A campaign loses none of the user's data, and keeps none of their secrets.
#include "tests/command/fixture.h"

namespace reweave::test {
namespace {

using Harm = ShellTest;
namespace fs = std::filesystem;

TEST_F(Harm, EmptyingTmpdirCrossesNoMount) {
  if (shell("unshare -rm true").exit_code != 0) GTEST_SKIP() << "this user may not make a mount namespace";
  fs::create_directory(folder() / "data");
  write("data/precious", "kept");
  const Result result = shell("unshare -rm " + hunt_line("-- scene mount $PWD/data"));
  EXPECT_THAT(result.out, HasSubstr("total == 2")) << result;
  EXPECT_EQ(contents("data/precious"), "kept");
}

TEST_F(Harm, TheSameStepsInAnotherFolderAreAnotherRecording) {
  shell("mkdir a b; echo first >a/conf; echo second >b/conf");
  const std::string first = shell("cd a; " + hunt_line("-- scene conf"))["id"];
  const std::string second = shell("cd b; " + hunt_line("-- scene conf"))["id"];
  EXPECT_NE(first, second);
  EXPECT_THAT(shell("reweave show " + first).out, HasSubstr("first"));
  EXPECT_THAT(shell("cd b; reweave verify " + first).out, HasSubstr("first"));
}

TEST_F(Harm, JunitOverwritesNeitherTheProgramNorAReadOnlyFile) {
  shell("cp $(which scene) mine; echo kept >locked; chmod a-w locked");
  for (const std::string file : {"mine", "locked"})
    EXPECT_EQ(hunt("--junit " + file + " -- ./mine good").exit_code, 2) << file;
  EXPECT_EQ(shell("cmp mine $(which scene)").exit_code, 0);
  EXPECT_EQ(contents("locked"), "kept\n");
}

TEST_F(Harm, JunitDoesNotTruncateALogBehindStandardOutput) {
  write("log", "earlier\n");
  shell("reweave run --runs 2 --junit /dev/stdout -- scene good >>log");
  EXPECT_THAT(contents("log"), ::testing::AllOf(::testing::StartsWith("earlier\n"), HasSubstr("<testsuite")));
}

TEST_F(Harm, OnlyTheReportedRunsTmpdirIsKept) {
  const Result found = hunt("-- scene log");
  const fs::path kept = found["failures"][0]["tmpdir"].get<std::string>();
  EXPECT_EQ(read_file(kept / "details.log"), "total=1\n");
  EXPECT_THAT(shell("reweave show " + found["id"].get<std::string>()).out, HasSubstr(kept / "details.log"));
  EXPECT_EQ(std::distance(fs::directory_iterator(folder() / "tmp"), {}), 1);
}

TEST_F(Harm, NoOtherFolderIsLeftBehind) {
  hunt("-- scene good");
  const std::string id = find_bug("-- scene bug");
  shell("reweave replay " + id + "; reweave debug --batch " + id);
  EXPECT_TRUE(fs::is_empty(folder() / "tmp"));
}

TEST_F(Harm, InputThatIsNotReadIsNotStored) {
  write("input", "wanted\npassword\n");
  for (const std::string source : {"<input ", "cat input | "}) {
    const std::string id = shell(source + hunt_line("-- scene line"))["id"];
    const Result exported = shell("reweave export --format schedule -o /dev/stdout " + id);
    EXPECT_THAT(exported.out, ::testing::AllOf(HasSubstr("wanted"), Not(HasSubstr("password")))) << exported;
  }
}

TEST_F(Harm, InputThatIsNotReadIsLeftForTheNextCommand) {
  write("list", "a\nb\nc\n");
  const std::string loop =
      "while read name; do reweave run --runs 2 -- scene good >/dev/null; echo $name; done";
  EXPECT_EQ(shell(loop + " <list").out, "a\nb\nc\n");
  EXPECT_EQ(shell("cat list | " + loop).out, "a\nb\nc\n");
}

TEST_F(Harm, APassesOutputIsStoredOnlyOnRequest) {
  const auto stored = [this](const std::string& flags) {
    const std::string id = shell("SECRET=hunter2 " + hunt_line(flags + " -- scene secret"))["id"];
    return shell("reweave show --json " + id).out;
  };
  EXPECT_THAT(stored(""), Not(HasSubstr("hunter2")));
  EXPECT_THAT(stored("--record all"), HasSubstr("hunter2"));
}

TEST_F(Harm, AnImportedRecordingStaysImportedAfterVerify) {
  const std::string id = find_bug("-- scene bug");
  shell("reweave export -o bug.rwv " + id + " && rm -r archive && reweave import bug.rwv");
  const std::string again = shell("reweave verify --json " + id)["id"];
  EXPECT_THAT(shell("reweave replay " + id).err, HasSubstr("imported"));
  EXPECT_THAT(shell("reweave replay " + again).err, HasSubstr("imported"));
}

}  // namespace
}  // namespace reweave::test
