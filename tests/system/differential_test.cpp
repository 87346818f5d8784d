// Each scenario must see under every schedule what it sees natively. See programs/scenarios/scenario.h.
#include <fstream>
#include <sstream>

#include "tests/system/fixture.h"

namespace reweave::test {
namespace {

std::vector<std::string> scenarios() {
  std::istringstream lines(run_command({program("system/scenarios")}).out);
  return {std::istream_iterator<std::string>(lines), {}};
}

class Differential : public SystemTest, public ::testing::WithParamInterface<std::string> {
 protected:
  void compare(const std::string& name, const std::string& runs, Options options = {}) {
    const Words command{program("system/scenarios"), name};
    options.environment["TMPDIR"] = folder().path();
    const Result native = run_command(command, options);
    ASSERT_EQ(native.exit_code, 0) << native;
    ASSERT_NE(native.out, "");
    options.environment["EXPECTED_NOTES"] = native.out;
    const Result run = hunt({"--runs", runs, "--no-shrink", "--hang-timeout", "20s"}, command, options);
    ASSERT_EQ(run["verdict"], "pass") << "natively:\n"
                                      << native.out << "under reweave:\n"
                                      << output_of(run) << report_of(run);
    EXPECT_EQ(run["deterministic"], true) << run;
  }
};

TEST_P(Differential, SeesWhatItSeesNatively) { compare(GetParam(), "12"); }

INSTANTIATE_TEST_SUITE_P(All, Differential, ::testing::ValuesIn(scenarios()),
                         [](const auto& one) { return one.param; });

TEST_F(Differential, ChildrenThatRunNativelySeeTheSame) {
  for (const std::string& name : scenarios()) {
    if (name.find("child") != std::string::npos || name.find("fork") != std::string::npos ||
        name == "system_and_popen")
      compare(name, "4", native_children());
  }
}

TEST_F(Differential, PipesAndThreadsWorkWithoutTraps) {
  for (const char* name :
       {"pipe_carries_more_than_it_holds", "poll_and_ppoll", "exit_unwinds", "barrier_rounds"})
    compare(name, "5", {.environment = {{"REWEAVE_NO_TRAPS", "1"}}});
}

TEST_F(Differential, RandomCallsGetTheKernelsAnswers) {
  Words command{program("system/random_calls"), "1", "200"};
  const Result native = run_command(command);
  ASSERT_EQ(native.exit_code, 0) << native;
  ASSERT_THAT(native.out, ::testing::HasSubstr("ECONNRESET"));
  command.push_back(folder().path() / "answers");
  std::ofstream(command.back()) << native.out;
  const Result run = hunt({"--runs", "1", "--no-shrink"}, command);
  EXPECT_EQ(run["verdict"], "pass") << output_of(run) << report_of(run);
}

}  // namespace
}  // namespace reweave::test
