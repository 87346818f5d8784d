// A user's GoogleTest suite, some of which fails.
#include <reweave/reweave.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <thread>

using namespace std::chrono_literals;

TEST(Plain, LeavesAMark) {
  if (const char* path = std::getenv("MARK")) std::fclose(std::fopen(path, "w"));
}

REWEAVE_TEST(Broken, ExpectsInATask) {
  const reweave::Chan<int> values(2);
  reweave::WaitGroup group;
  group.spawn([&] { values.send(1); });
  group.spawn([&] { values.send(2); });
  group.spawn([&] { EXPECT_EQ(values.recv(), 1) << "who came first"; });
  group.wait();
}

REWEAVE_TEST(Broken, Crashes) { std::abort(); }
REWEAVE_TEST(Broken, Deadlocks) { reweave::Chan<>().recv(); }

const reweave::Chan<> kSilent;
REWEAVE_TEST(Broken, Hangs, .hang_timeout = 50ms) { kSilent.recv(); }

REWEAVE_TEST(Sound, Skips) { GTEST_SKIP() << "not today"; }
REWEAVE_TEST(Sound, Passes, .runs = 7) {
  reweave::spawn([] {});
}

class Server : public testing::Test {
 protected:
  static void SetUpTestSuite() { ++suites; }
  void SetUp() override {
    worker_ = std::thread([this] { stop_.recv(); });
  }
  void TearDown() override {
    stop_.close();
    worker_.join();
  }

  static inline int suites = 0;
  bool built_inside_ = reweave::in_bubble();
  int uses_ = 0;
  reweave::Chan<> stop_;
  std::thread worker_;
};

TEST_F(Server, IsBuiltOutside) { EXPECT_FALSE(built_inside_); }

REWEAVE_TEST_F(Server, IsBuiltAfreshInside) {
  ASSERT_TRUE(built_inside_);
  ASSERT_EQ(++uses_, 1);
  ASSERT_EQ(suites, 1);
}
