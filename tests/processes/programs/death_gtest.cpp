// Death tests. The statement of the last dies in most schedules, but not in all.
#include <gtest/gtest.h>

#include <cstdlib>
#include <mutex>
#include <thread>

namespace {

[[noreturn]] void give_up() {
  std::fputs("giving up\n", stderr);
  std::abort();
}

void abort_unless_overtaken() {
  std::mutex mutex;
  bool is_overtaken = false;
  const std::jthread other([&] {
    const std::lock_guard lock(mutex);
    is_overtaken = true;
  });
  const std::lock_guard lock(mutex);
  if (!is_overtaken) give_up();
}

TEST(Right, Dies) { EXPECT_DEATH(give_up(), "giving up"); }

TEST(Right, Exits) {
  EXPECT_EXIT(std::exit(3), testing::ExitedWithCode(3), "");
}  // NOLINT(concurrency-mt-unsafe)

TEST(Flaky, Dies) { EXPECT_DEATH(abort_unless_overtaken(), "giving up"); }

}  // namespace
