// Only C crosses between a program and libreweave.so.
#include <sstream>

#include "tests/library/bubble.h"
#include "tests/support/cli.h"

namespace bubbles {
namespace {

class CInterface : public test::CliTest {
 protected:
  /// `which` is --defined-only or --undefined-only.
  static Words dynamic_symbols(const std::string& path, const std::string& which) {
    std::istringstream lines(test::run_command({"nm", "--dynamic", "--just-symbols", which, path}).out);
    Words symbols;
    for (std::string symbol; lines >> symbol;) symbols.push_back(symbol);
    return symbols;
  }

  std::string output_of(const std::string& name) const {
    const test::Result result =
        test::run_command({test::program("library/" + name)},
                          {.environment = {{"REWEAVE_ARCHIVE", archive()}}, .directory = folder().path()});
    EXPECT_EQ(result.exit_code, 0) << result;
    return result.out;
  }
};

TEST_F(CInterface, NoCxxSymbolOfReweaveIsExported) {
  const Words exported = dynamic_symbols(REWEAVE_BINARY_DIR "/lib/libreweave.so", "--defined-only");
  EXPECT_THAT(exported, testing::Contains("reweave_explore"));
  EXPECT_THAT(exported, testing::Each(Not(testing::ContainsRegex("^_Z(T[ISV]|.*reweave)"))));
}

TEST_F(CInterface, AProgramThatExploresImportsTheEntryPoint) {
  for (const std::string name : {"calls", "suite", "property"}) {
    EXPECT_THAT(dynamic_symbols(test::program("library/" + name), "--undefined-only"),
                testing::Contains("reweave_explore"));
  }
}

TEST_F(CInterface, WorksFromC) {
  EXPECT_EQ(output_of("plain_c"),
            "reweave::wait was called outside a bubble\n"
            "failure: close of closed channel from C (made at plain_c.c:1)\n");
}

TEST_F(CInterface, ExceptionsBelongToTheProgramsOwnRuntime) {
  EXPECT_EQ(output_of("own_runtime"),
            "failure: uncaught exception reweave::UsageError: close of a nil channel\n"
            "failure: uncaught exception std::runtime_error: boom\n"
            "reweave::wait was called outside a bubble\n");
}

TEST_F(CInterface, WithoutExceptionsMisuseIsAFailure) {
  EXPECT_EQ(output_of("no_exceptions"), "failure: close of a nil channel\n");
}

TEST_F(CInterface, AnUncaughtExceptionUnwindsNothing) {
  const auto throws = [] {
    const std::shared_ptr<void> guard(nullptr, [](void*) { fail("unwound"); });
    throw std::runtime_error("boom");
  };
  const std::vector<std::function<void()>> bodies{throws, [&] { spawn(throws); }, [&] { cleanup(throws); },
                                                  [&] { after_func(1s, throws), advance(1s); },
                                                  [&] {
                                                    WaitGroup group;
                                                    group.spawn(throws);
                                                    group.wait();
                                                  }};
  for (const auto& body : bodies) {
    EXPECT_EQ(explore(body).message, "uncaught exception std::runtime_error: boom");
  }
}

TEST_F(CInterface, AJobIsDestroyedEvenIfItsCallFails) {
  const auto captured = std::make_shared<int>();
  EXPECT_THAT(usage_error([&] { cleanup([captured] {}); }), HasSubstr("outside a bubble"));
  EXPECT_EQ(captured.use_count(), 1);
}

TEST_F(CInterface, ATimerKeepsItsFunctionOnlyWhileItCouldCallIt) {
  expect_pass(explore([] {
    const auto calls = std::make_shared<int>();
    std::optional<Timer> timer = after_func(1s, [calls] { ++*calls; });
    advance(1s);
    timer->reset(1s);
    timer.reset();
    EXPECT_EQ(calls.use_count(), 2);
    advance(1s);
    EXPECT_EQ(*calls, 2);
    EXPECT_EQ(calls.use_count(), 1);
  }));
}

TEST_F(CInterface, AContextAndItsTimerDoNotKeepEachOtherAlive) {
  expect_pass(explore([] {
    std::optional<Context> parent(std::in_place);
    const std::stop_token token = parent->token();
    static_cast<void>(parent->with_timeout(1s));
    parent.reset();
    EXPECT_TRUE(token.stop_possible()) << "the timer holds the child, and the child its parent";
    advance(1s);
    EXPECT_FALSE(token.stop_possible());
  }));
}

TEST_F(CInterface, ASpawnedFunctionThatFindsItsCountGoneIsAFailure) {
  const auto done_twice = [] {
    WaitGroup group;
    group.spawn([&] { group.done(); });
    wait();
  };
  EXPECT_THAT(explore(done_twice), EndsIn(Verdict::failure, "went below zero"));
}

}  // namespace
}  // namespace bubbles
