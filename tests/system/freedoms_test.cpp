// What a run varies of files, streams, UDP, exit and libc's hidden state, and what it must leave alone.
#include <arpa/inet.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <ostream>

#include "tests/system/fixture.h"

namespace reweave::test {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

class Freedoms : public SystemTest {
 protected:
  [[nodiscard]] Result explore(Words arguments, Words flags = {}, const std::string& runs = "100",
                               const std::string& name = "system/freedoms") const {
    arguments.insert(arguments.begin(), program(name));
    flags.insert(flags.end(), {"--runs", runs, "--jobs", "1"});
    return hunt(flags, arguments);
  }
};

struct Bug {
  std::vector<std::string> arguments;
  std::string kind;    ///< Without which it is not found. Empty if it is found anyway.
  std::string report;  ///< Part of it.
  std::string verdict = "failure";
};

void PrintTo(const Bug& bug, std::ostream* out) { *out << bug.arguments.front(); }

std::string test_name_of(const std::vector<std::string>& arguments) {
  return arguments.front() + (arguments.size() > 1 ? "_" + arguments.back() : "");
}

class FreedomBug : public Freedoms, public ::testing::WithParamInterface<Bug> {};

TEST_P(FreedomBug, IsFoundReplayedPinnedAndNamed) {
  const Bug& bug = GetParam();
  const Result found = explore(bug.arguments, {}, "1000");
  expect_replayable(found, bug.verdict);
  const std::string report = report_of(found);
  EXPECT_THAT(report, HasSubstr(bug.report));

  ASSERT_EQ(cli_text("export", {found["id"], "--format", "schedule", "-o", "pin"}).exit_code, 0);
  const Result pinned =
      cli("verify", {"pin", "--runs", "1", "--no-shrink", "--", program("system/freedoms")});
  EXPECT_EQ(pinned["reproduced"], true) << pinned;

  EXPECT_EQ(explore(bug.arguments, {"--strategy", "exhaustive", "--no-shrink"})["verdict"], bug.verdict);
  if (bug.kind.empty()) return;
  EXPECT_THAT(report, HasSubstr("--without " + bug.kind));
  EXPECT_EQ(explore(bug.arguments, {"--without", bug.kind + ",atomics"}, "40")["verdict"], "pass");
}

INSTANTIATE_TEST_SUITE_P(All, FreedomBug,
                         ::testing::ValuesIn(std::vector<Bug>{
                             {{"half_written"}, "files", "read_file \"port\": 0 bytes"},
                             {{"shared_offset"}, "files", "read_file \"records\""},
                             {{"double_close"}, "files", "EBADF"},
                             {{"lost_flag"}, "files", "control_file \"flags\""},
                             {{"first_listed"}, "files", "ANOTHER ORDER"},
                             {{"newer_after_writing"}, "files", "FILE DATES LAG"},
                             {{"descriptor_order"}, "", "new_descriptor"},
                             {{"one_read_of_tcp", "40000"}, "streams", "32,741 bytes"},
                             {{"one_read_of_stream", "40000"}, "streams", "36,544 bytes"},
                             {{"two_senders_on_stream", "40000"}, "streams", "IN PARTS"},
                             {{"shared_port"}, "streams", "that share the port"},
                             {{"shared_udp_port"}, "", "that share the port"},
                             {{"udp_burst"}, "", "was full, so the run lost 1 datagram", "deadlock"},
                             {{"during_exit", "1"}, "exit", "before exit_handler"},
                             {{"during_exit", "2"}, "exit", "static destructors"},
                             {{"shared_calendar"}, "libc", "the state behind gmtime"},
                             {{"shared_tokens"}, "libc", "the state behind strtok"},
                             {{"changed_environment"}, "libc", "the environment"},
                         }),
                         [](const auto& bug) { return test_name_of(bug.param.arguments); });

class FreedomTwin : public Freedoms, public ::testing::WithParamInterface<std::vector<std::string>> {};

TEST_P(FreedomTwin, PassesInEverySchedule) {
  const Result proof = explore(GetParam(), {"--strategy", "exhaustive"}, "1000");
  EXPECT_EQ(proof["verdict"], "pass") << proof;
  EXPECT_EQ(proof["exhausted"], true) << proof;
}

INSTANTIATE_TEST_SUITE_P(All, FreedomTwin,
                         ::testing::ValuesIn(std::vector<std::vector<std::string>>{
                             {"half_written", "fixed"},
                             {"shared_offset", "fixed"},
                             {"double_close", "fixed"},
                             {"newer_after_writing", "fixed"},
                             {"one_read_of_tcp", "32741"},
                             {"one_read_of_stream", "36544"},
                             {"one_read_of_packet", "60000"},
                             {"one_read_of_pipe", "60000"},
                             {"two_senders_on_tcp", "40000"},
                             {"shared_port", "fixed"},
                             {"shared_udp_port", "fixed"},
                             {"udp_burst", "fixed"},
                             {"shared_calendar", "fixed"},
                             {"changed_environment", "fixed"},
                         }),
                         [](const auto& twin) { return test_name_of(twin.param); });

TEST_F(Freedoms, NothingIsProvedOfWhatMakesNoStep) {
  EXPECT_EQ(explore({"mapped_file"}, {"--strategy", "exhaustive"}, "10")["exhausted"], false);
  for (const auto& [mode, kind] : {std::pair{"half_written", "files"}, {"shared_calendar", "libc"}})
    EXPECT_EQ(explore({mode}, {"--strategy", "exhaustive", "--without", kind}, "10")["exhausted"], false)
        << mode;
}

TEST_F(Freedoms, EveryOrderListsEachNameOnce) {
  const Result proof = explore({"listing_order"}, {"--strategy", "exhaustive"}, "9");
  EXPECT_EQ(proof["verdict"], "pass") << proof;
  EXPECT_EQ(proof["runs"], 9) << proof;
}

TEST_F(Freedoms, ASecondCanBeginBesideAFilesDate) {
  for (const char* mode : {"same_second", "no_older_than_reading"})
    expect_replayable(explore({mode}, {"--start-time", "2026-01-01T00:00:00Z"}, "1000"), "failure");
  EXPECT_EQ(explore({"no_older_than_reading", "fixed"}, {}, "200")["verdict"], "pass");
}

TEST_F(Freedoms, GetenvCanSearchAListThatSetenvHasFreed) {
  if (__GLIBC_PREREQ(2, 41)) GTEST_SKIP() << "this glibc keeps the old lists";
  const Result found = explore({"growing_environment"}, {}, "1000");
  expect_replayable(found, "failure");
  EXPECT_THAT(report_of(found), HasSubstr("in look_for_variable"));
}

TEST_F(Freedoms, ALoopThatOnlyLooksForAFileGivesWay) {
  const Result run = explore({"spin_on_file", "fixed"}, {"--max-steps", "100000"}, "50");
  EXPECT_EQ(run["verdict"], "pass") << run;
}

TEST_F(Freedoms, AHotCallOfLibcIsSeldomAStep) {
  const Result run = explore({"many_draws", "200000"}, {"--max-steps", "10000"}, "2");
  EXPECT_EQ(run["verdict"], "pass") << run;
}

TEST_F(Freedoms, HiddenStateIsAnAccessUnlessGlibcLocksIt) {
  const auto verdict = [this](const Words& arguments) {
    return explore(arguments, {"--no-shrink"}, "10", "system/freedoms_instrumented")["verdict"];
  };
  for (const char* mode : {"shared_calendar", "shared_tokens", "changed_environment"})
    EXPECT_EQ(verdict({mode}), "race") << mode;
  EXPECT_EQ(verdict({"many_draws", "3"}), "pass");
  EXPECT_EQ(verdict({"changed_environment", "fixed"}), "pass");
}

TEST_F(Freedoms, WaitingForADatagramIsDurable) {
  // The strict clock stands still while a task waits for the outside.
  const Result run = explore({"udp_silence"}, {"--clock", "strict"}, "2");
  EXPECT_EQ(run["verdict"], "pass") << run;
}

TEST_F(Freedoms, ADatagramStillReachesAnotherProgram) {
  const int server = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
  sockaddr_in address{AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {}};
  socklen_t size = sizeof address;
  ASSERT_EQ(bind(server, reinterpret_cast<sockaddr*>(&address), size), 0);
  getsockname(server, reinterpret_cast<sockaddr*>(&address), &size);
  EXPECT_EQ(explore({"udp_to_outside", std::to_string(ntohs(address.sin_port))}, {}, "1")["verdict"], "pass");
  std::array<char, 16> text{};
  EXPECT_EQ(recv(server, text.data(), text.size(), MSG_DONTWAIT), 5);
  close(server);
}

TEST_F(Freedoms, TheReportNamesTheSignalThatBrokeACall) {
  EXPECT_THAT(report_of(explore({"interrupted_poll"})), HasSubstr("SIGALRM makes poll return EINTR"));
}

TEST_F(Freedoms, TheReportNamesTheHandlerThatATaskIsStuckIn) {
  const Result found = explore({"handler_takes_lock"}, {}, "1000");
  expect_replayable(found, "deadlock");
  EXPECT_THAT(report_of(found),
              HasSubstr("is in the handler of SIGTERM, which interrupted write_log at freedoms.c:"));
}

TEST_F(Freedoms, StepsCarryCountsButNoData) {
  const std::string steps = cli_text("show", {explore({"half_written"}, {}, "1000")["id"], "--steps"}).out;
  EXPECT_THAT(steps, HasSubstr("open_file \"port\": descriptor "));
  EXPECT_THAT(steps, Not(HasSubstr("8125")));
}

}  // namespace
}  // namespace reweave::test
