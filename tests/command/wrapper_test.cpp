// A wrapper runs once and to its end, and its programs are explored where it starts them.
#include <csignal>

#include "tests/command/fixture.h"

namespace reweave::test {
namespace {

using Wrapper = ShellTest;

TEST_F(Wrapper, RestoresWhatItsTrapRestores) {
  write("conf", "mine");
  const Result result =
      hunt(R"(-- bash -c "mv conf bak; trap 'mv bak conf' EXIT; echo x >conf; scene good")");
  EXPECT_EQ(result["verdict"], "pass") << result;
  EXPECT_EQ(contents("conf"), "mine");
}

TEST_F(Wrapper, RunsItsTrapAfterCtrlC) {
  write("conf", "mine");
  Process run({"reweave", "run", "--", "bash", "-c",
               "mv conf bak; trap 'mv bak conf' EXIT; scene compute pid; sleep 0"},
              surroundings());
  std::ignore = await_pid("pid");
  run.signal_group(SIGINT);
  const Result result = run.wait();
  EXPECT_THAT(result.out, HasSubstr("INCONCLUSIVE")) << result;
  EXPECT_EQ(contents("conf"), "mine");
}

TEST_F(Wrapper, RunsCommandsWithoutThreadsOnce) {
  const Result result = hunt("-- sh -ec 'mkdir d; scene good; echo once >>log; rmdir d'");
  EXPECT_EQ(result["verdict"], "pass") << result;
  EXPECT_EQ(result["runs"], 60);
  EXPECT_EQ(contents("log"), "once\n");
  EXPECT_FALSE(exists("d"));
}

TEST_F(Wrapper, GivesEachProgramItsOwnRuns) {
  EXPECT_EQ(hunt("-- sh -c 'scene good; scene good'")["runs"], 120);
}

TEST_F(Wrapper, GetsTheStatusOfTheReportedRun) {
  EXPECT_EQ(hunt("-- sh -c 'scene always && touch published; echo $? >status'")["verdict"], "failure");
  EXPECT_FALSE(exists("published"));
  EXPECT_EQ(contents("status"), "7\n");
}

TEST_F(Wrapper, GetsTheOutputOfTheReportedRun) {
  EXPECT_EQ(hunt("-- sh -c 'scene no-thread && scene bug >out'")["verdict"], "failure");
  EXPECT_EQ(contents("out"), "total=1\n");
}

TEST_F(Wrapper, IsNoPassIfAnyPartFails) {
  for (const std::string script :
       {"scene good; scene always", "scene always; scene good", "scene good; false"})
    EXPECT_EQ(hunt("-- sh -c '" + script + "'")["verdict"], "failure") << script;
}

TEST_F(Wrapper, MayBeAnyProgramThatExecsFirst) {
  EXPECT_EQ(hunt("-- python3 -c 'import os; os.execvp(\"scene\", [\"scene\", \"bug\"])'")["verdict"],
            "failure");
}

TEST_F(Wrapper, MayBeABuildTool) {
  write("Makefile", "check:\n\tscene bug\n");
  write("CTestTestfile.cmake", "add_test(total scene bug)\n");
  for (const std::string tool : {"make", "ctest"}) {
    const Result result = hunt("-- " + tool);
    EXPECT_EQ(result["verdict"], "failure") << tool << result;
    EXPECT_THAT(result.out, HasSubstr("total == 2")) << tool;
  }
}

TEST_F(Wrapper, ItsTimeoutDoesNotCountTheExploring) {
  const Result result = shell("reweave run --json --time 4s -- timeout 3 scene good");
  EXPECT_EQ(result["verdict"], "pass") << result;
}

TEST_F(Wrapper, AServerAndItsClientAreExternalToEachOther) {
  const Result result = hunt(
      "-- sh -ec 'scene serve socket & until [ -e listening ]; do sleep 0.01; done; scene call socket; wait "
      "$!'");
  EXPECT_EQ(result["verdict"], "pass") << result;
}

TEST_F(Wrapper, RunsOnceUnderReplayVerifyAndDebug) {
  const std::string id = find_bug("-- sh -c 'echo before >>log; scene bug; echo after >>log'");
  for (const std::string verb :
       {"reweave replay --json ", "reweave verify --json ", "reweave debug --batch --json "}) {
    write("log", "");
    const Result result = shell(verb + id);
    EXPECT_EQ(result["verdict"], "failure") << verb << result;
    EXPECT_EQ(contents("log"), "before\nafter\n") << verb;
  }
}

}  // namespace
}  // namespace reweave::test
