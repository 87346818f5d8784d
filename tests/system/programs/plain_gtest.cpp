// A GoogleTest binary that knows nothing of reweave.
#include <gtest/gtest.h>

#include <csignal>
#include <cstdio>
#include <fstream>
#include <mutex>
#include <thread>

namespace {

[[noreturn]] void give_up() {
  std::fputs("out of widgets\n", stderr);
  std::abort();
}

int count_to_two(bool atomically) {
  std::mutex mutex;
  int count = 0;
  const auto add = [&] {
    std::unique_lock lock(mutex);
    const int before = count;
    if (!atomically) {
      lock.unlock();
      lock.lock();
    }
    count = before + 1;
  };
  std::thread other(add);
  add();
  other.join();
  return count;
}

TEST(Correct, Counts) { EXPECT_EQ(count_to_two(true), 2); }

TEST(Correct, HasATemporaryFolder) {
  const std::string path = testing::TempDir() + "/mark";
  EXPECT_FALSE(std::ifstream(path).good());
  EXPECT_TRUE(std::ofstream(path).good());
}

TEST(Correct, CapturesOutput) {
  testing::internal::CaptureStdout();
  std::thread([] { std::puts("hello"); }).join();
  EXPECT_EQ(testing::internal::GetCapturedStdout(), "hello\n");
}

TEST(CorrectDeathTest, DiesInEitherStyle) {
  for (const char* style : {"fast", "threadsafe"}) {
    GTEST_FLAG_SET(death_test_style, style);
    EXPECT_DEATH(give_up(), "out of widgets");
    EXPECT_EXIT(std::exit(count_to_two(true)), testing::ExitedWithCode(2), "");
    EXPECT_EXIT(raise(SIGTERM), testing::KilledBySignal(SIGTERM), "");
  }
}

TEST(Flaky, Counts) { EXPECT_EQ(count_to_two(false), 2); }

TEST(WrongDeathTest, Survives) { EXPECT_DEATH(count_to_two(true), ""); }

}  // namespace
