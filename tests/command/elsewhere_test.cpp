// A replay is exact in other surroundings: folder, environment, CPU, and terminal or pipe.
#include <sched.h>

#include "tests/command/fixture.h"

namespace reweave::test {
namespace {

class Elsewhere : public ShellTest {
 protected:
  Result on_terminal(const std::string& line) const { return shell("script -qec '" + line + "' /dev/null"); }
  Result into_pipe(const std::string& line) const {
    return shell("set -o pipefail; " + line + " 2>&1 | cat");
  }
};

TEST_F(Elsewhere, InAFolderWithALongerNameAndWithMoreVariables) {
  const std::string id = find_bug("-- layout word");
  for (const std::size_t length : {3U, 40U, 200U}) {
    const Result result = shell("export NAME=" + std::string(length, 'n') +
                                "; mkdir $NAME; cd $NAME; cp $(which layout) .; reweave replay --json " + id +
                                " -- $PWD/layout");
    EXPECT_EQ(result["verdict"], "failure") << length << result;
  }
}

TEST_F(Elsewhere, OnAnotherCpu) {
  const std::string id = find_bug("-- layout word");
  cpu_set_t allowed;
  sched_getaffinity(0, sizeof allowed, &allowed);
  for (int cpu = 0, tried = 0; cpu < CPU_SETSIZE && tried < 3; ++cpu) {
    if (!CPU_ISSET(cpu, &allowed)) continue;
    ++tried;
    EXPECT_EQ(shell("taskset -c " + std::to_string(cpu) + " reweave replay --json " + id)["verdict"],
              "failure");
  }
}

TEST_F(Elsewhere, RandomAddressesAreReportedWithTheirRemedy) {
  const Result result = shell("no_personality " + hunt_line("-- scene good"));
  EXPECT_EQ(result["verdict"], "pass") << result;
  EXPECT_THAT(result["caveats"].dump(), HasSubstr("seccomp"));
}

TEST_F(Elsewhere, EveryCommandWorksOnATerminalAndIntoAPipe) {
  const std::string id = find_bug("-- scene bug");
  const std::vector<std::tuple<std::string, int, std::string>> commands = {
      {"run --seed 1 -- scene bug", 1, "total=1"},
      {"replay " + id, 1, "replayed exactly"},
      {"verify " + id, 1, "total=1"},
      {"debug --batch --ex \"print total\" " + id, 0, "= 1"},
      {"show " + id, 0, "total=1"},
      {"list", 0, id.substr(0, 8)},
      {"export --format schedule -o /dev/stdout " + id, 0, "reweave-schedule"},
      {"pack -o all.rwv", 0, "all.rwv"},
      {"import all.rwv", 0, "recording"},
      {"prune --dry-run --older-than 1d", 0, "recording"},
  };
  for (const auto& [command, status, text] : commands) {
    for (const Result& result : {on_terminal("reweave " + command), into_pipe("reweave " + command)}) {
      EXPECT_EQ(result.exit_code, status) << command << result;
      EXPECT_THAT(result.out, ::testing::AllOf(HasSubstr(text), Not(HasSubstr("diverged")))) << command;
    }
  }
}

}  // namespace
}  // namespace reweave::test
