// What crosses a bubble's boundary, how a bubble ends, and the primitives on real threads.
#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <condition_variable>
#include <csignal>
#include <mutex>
#include <numeric>

#include "tests/library/bubble.h"

namespace bubbles {
namespace {

bool reads_real_clock() { return std::chrono::system_clock::now().time_since_epoch() > 1'600'000'000s; }

TEST(Boundary, Row35_ACountRaisedOutsideIsNotDurable) {
  WaitGroup group;
  const auto work_outside = [&] {
    outside([&] { group.spawn([] { sleep_for(1ms); }); });
    group.wait();
  };
  expect_pass(explore(work_outside, with_outside(serve_outside)));
  group.add();
  EXPECT_THAT(explore([&] { group.wait(); }, kShortHangTimeout), EndsIn(Verdict::hang, "raised outside"));
}

TEST(Boundary, Row36_ACountHasOneSide) {
  const auto cross = [] {
    WaitGroup group;
    group.add();
    outside([&] { EXPECT_THAT(usage_error([&] { group.done(); }), HasSubstr("both inside and outside")); });
    group.done();
    outside([&] { group.add(); });
    EXPECT_THAT(usage_error([&] { group.add(); }), HasSubstr("both inside and outside"));
  };
  expect_pass(explore(cross, with_outside(serve_outside)));
}

TEST(Boundary, Row38_AConditionMadeOutsideIsDurableAndOnlyTasksMayNotifyIt) {
  std::mutex mutex;
  std::condition_variable condition;
  const auto wait_for_ever = [&] {
    std::unique_lock lock(mutex);
    condition.wait(lock, [] { return false; });
  };
  EXPECT_THAT(explore(wait_for_ever), EndsIn(Verdict::deadlock, "condition variable"));
  const auto notify_from_outside = [&] {
    spawn(wait_for_ever);
    wait();
    outside([&] { condition.notify_all(); });
  };
  const Result result = explore(notify_from_outside, with_outside(serve_outside));
  EXPECT_EQ(result.verdict, Verdict::failure);
  EXPECT_THAT(result.report, HasSubstr("from outside the bubble"));
}

TEST(Boundary, Row39_AnOutsideChannelWorks) {
  const Chan<int> questions;
  const Chan<int> answers(1);
  const auto serve = [&] {
    spawn([&] {
      for (const int question : questions) sleep_for(1ms), answers.send(question * 2);
    });
  };
  const auto ask = [&] {
    questions.send(21);
    int answer = 0;
    select(on_recv(answers, [&](std::optional<int> value) { answer = value.value_or(0); }),
           on_recv(after(1ns)));
    EXPECT_EQ(answer, 42) << "the wait holds the clock, so the timeout cannot fire";
    EXPECT_EQ(elapsed(), 0ns);
  };
  expect_pass(explore(ask, with_outside(serve)));
}

TEST(Boundary, Row39_AnOutsideTimerTakesRealTime) {
  const auto wait_for_real = [] {
    Chan<Time> timer = Chan<Time>::nil();
    Time start;
    outside([&] { start = Time::clock::now(), timer = after(2ms); });
    timer.recv();
    outside([&] { EXPECT_GE(Time::clock::now() - start, 2ms); });
    EXPECT_EQ(elapsed(), 0ns);
  };
  expect_pass(explore(wait_for_real, with_outside(serve_outside)));
}

TEST(Boundary, Row39_ASilentOutsideChannelIsAHang) {
  const Chan<int> silent(0, "orders");
  const std::string made = "orders (made at boundary_test.cpp:" + std::to_string(__LINE__ - 1) + ")";
  const auto listen = [&] { spawn([&] { silent.recv(); }); };
  EXPECT_THAT(explore([&] { silent.recv(); }, kShortHangTimeout), EndsIn(Verdict::hang, made));
  EXPECT_THAT(explore([&] { listen(), wait(); }, kShortHangTimeout), EndsIn(Verdict::hang, made));
  EXPECT_THAT(explore([&] { listen(), sleep_for(1s); }, kShortHangTimeout), EndsIn(Verdict::hang, made));
  EXPECT_THAT(explore([&] { select(on_recv(silent), on_recv(after(1s))); }, kShortHangTimeout),
              EndsIn(Verdict::hang, made));
  EXPECT_THAT(explore(listen, kShortHangTimeout), EndsIn(Verdict::leak, made));
}

TEST(Boundary, Row40And41_WhatIsMadeInsideIsRefusedOutside) {
  const auto lend = [] {
    const Chan<int> channel(2);
    channel.send(1);
    const Timer timer(1s);
    const Timer function = after_func(1s, [] {});
    outside([&] {
      const std::vector<std::function<void()>> uses{
          [&] { channel.send(1); }, [&] { channel.recv(); },    [&] { select(on_recv(channel)); },
          [&] { channel.close(); }, [&] { timer.stop(); },      [&] { timer.reset(1s); },
          [&] { function.stop(); }, [&] { function.reset(1s); }};
      for (const auto& use : uses) EXPECT_THAT(usage_error(use), HasSubstr("from outside its bubble"));
      EXPECT_EQ(channel.size(), 1);
      EXPECT_EQ(channel.capacity(), 2);
    });
  };
  expect_pass(explore(lend, with_outside(serve_outside)));
}

TEST(Boundary, Row40_AChannelDoesNotOutliveItsRun) {
  Chan<int> kept = Chan<int>::nil();
  const auto reuse = [&] {
    if (kept) {
      EXPECT_THAT(usage_error([&] { kept.send(1); }), HasSubstr("from outside its bubble"));
    }
    kept = Chan<int>(1);
  };
  expect_pass(explore(reuse));
}

TEST(Boundary, Row43_MembershipPassesToChildrenOnly) {
  const auto look = [] {
    std::thread([] { std::thread([] { EXPECT_TRUE(in_bubble() && !reads_real_clock()); }).join(); }).join();
    outside([] { EXPECT_TRUE(!in_bubble() && reads_real_clock()); });
  };
  expect_pass(explore(look, with_outside(serve_outside)));
  EXPECT_TRUE(reads_real_clock());
}

REWEAVE_TEST(Boundary, Row44_BubblesDoNotNest) {
  EXPECT_THAT(usage_error([] { static_cast<void>(explore([] {})); }), HasSubstr("do not nest"));
}

void read_after_sleeping_writer(const std::array<int, 2>& ends) {
  const std::jthread writer([&] {
    sleep_for(1h);
    EXPECT_EQ(write(ends[1], "x", 1), 1);
  });
  char byte = 0;
  EXPECT_EQ(read(ends[0], &byte, 1), 1);
  EXPECT_EQ(elapsed() % 1h, 0ns);
}

TEST(Boundary, Row45_APipeIsDurableOnlyWithBothEndsInside) {
  const auto inside = [] {
    for (const bool is_socket : {false, true}) {
      std::array<int, 2> ends{};
      ASSERT_EQ(is_socket ? socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) : pipe(ends.data()), 0);
      read_after_sleeping_writer(ends);
      for (const int end : ends) close(end);
    }
    EXPECT_EQ(elapsed(), 2h);
  };
  expect_pass(explore(inside, {.runs = 100}));
  std::array<int, 2> ends{};
  ASSERT_EQ(pipe(ends.data()), 0);
  EXPECT_THAT(explore([&] { read_after_sleeping_writer(ends); }, kShortHangTimeout),
              EndsIn(Verdict::hang, "read"));
  for (const int end : ends) close(end);
}

TEST(Ending, Row47_ABlockedTaskIsALeak) {
  EXPECT_THAT(explore([] { spawn([] { sleep_for(1ns); }); }), EndsIn(Verdict::leak, "sleep"));
  EXPECT_THAT(explore([] { std::thread([] { Chan<>().recv(); }).detach(); }),
              EndsIn(Verdict::leak, "receive"));
}

TEST(Ending, Row48_RunnableTasksFinishAndTimersAreDropped) {
  expect_pass(explore([] {
    const Ticker ticker(1s);
    after_func(1s, [] { FAIL() << "time has stopped"; });
    const Context context = Context().with_timeout(1h);
    spawn([] { std::this_thread::yield(); });
  }));
  EXPECT_THAT(explore([] { spawn([] { wait(), fail("it ran"); }); }), EndsIn(Verdict::failure, "it ran"));
}

TEST(Ending, Row48_TheContextEndsAndThenCleanupsRun) {
  const auto body = [] {
    const auto order = std::make_shared<std::string>();
    const Context context = body_context();
    spawn([context] { context.done().recv(); });
    cleanup([order] { fail("order " + *order + std::to_string(elapsed() / 1s)); });
    cleanup([order] { sleep_for(7s), *order += "slept "; });
    cleanup([=] { *order += context.error() == ContextError::cancelled ? "cancelled " : "live "; });
  };
  EXPECT_THAT(explore(body), EndsIn(Verdict::failure, "order cancelled slept 7"));
}

TEST(Ending, Row49_AnUnreadTickerDoesNotHideADeadlockAndNothingIsUnwound) {
  const auto stuck = [] {
    const std::shared_ptr<void> guard(nullptr, [](void*) { fail("unwound"); });
    const Ticker unread(1s);
    Chan<>().recv();
  };
  EXPECT_THAT(explore(stuck), EndsIn(Verdict::deadlock, "waits to receive from channel"));
}

TEST(Ending, Row50_ATickerThatIsReadForEverIsAHang) {
  const auto stuck = [] {
    spawn([] {
      for (const Ticker ticker(1s);;) ticker.chan().recv();
    });
    Chan<>(0, "reply").recv();
  };
  EXPECT_THAT(explore(stuck, {.max_steps = 2000}), EndsIn(Verdict::hang, "channel reply"));
}

TEST(Ending, NoCrashReachesTheCaller) {
  EXPECT_THAT(explore([] { std::raise(SIGSEGV); }), EndsIn(Verdict::failure, "SIGSEGV"));
  EXPECT_THAT(explore([] { std::exit(0); }), EndsIn(Verdict::failure, "exit"));
  EXPECT_THAT(explore([] { return false; }), EndsIn(Verdict::failure, "returned false"));
  const Result thrown = explore([] { spawn([] { throw std::runtime_error("boom"); }); });
  EXPECT_THAT(thrown, EndsIn(Verdict::failure, "task#1: uncaught"));
  EXPECT_EQ(thrown.message, "uncaught exception std::runtime_error: boom");
  EXPECT_THAT(explore([] { const std::thread unjoined([] {}); }), EndsIn(Verdict::failure, "joinable"));
  EXPECT_EQ(explore([] {}, {.setup = [] { throw std::runtime_error("no set-up"); }}).verdict,
            Verdict::failure);
}

TEST(RealThreads, ShareChannelsAndSelect) {
  constexpr int kValues = 2000;
  const std::array channels{Chan<int>(), Chan<int>(3)};
  const Chan<long> sums;
  const Context stop;
  WaitGroup senders;
  for (int thread = 0; thread < 3; ++thread) {
    senders.spawn([&] {
      for (int value = 1; value <= kValues; ++value)
        select(on_send(channels[0], value), on_send(channels[1], value));
    });
    spawn([=] {
      long sum = 0;
      const auto add = [&](std::optional<int> value) { sum += value.value_or(0); };
      while (select(on_recv(stop.done()), on_recv(channels[0], add), on_recv(channels[1], add)) != 0) {
      }
      sums.send(sum);
    });
  }
  senders.wait();
  stop.cancel();
  long total = 0;
  for (int thread = 0; thread < 3; ++thread) total += sums.recv().value_or(0);
  channels[1].close();
  for (const int left : channels[1]) total += left;
  EXPECT_EQ(total, 3L * kValues * (kValues + 1) / 2);
}

TEST(RealThreads, TimersFollowTheRealClock) {
  const Time start = Time::clock::now();
  EXPECT_GE(after(2ms).recv(), start + 2ms);
  const Ticker ticker(1ms);
  const std::optional<Time> first = ticker.chan().recv();
  EXPECT_LT(first, ticker.chan().recv());
  const Chan<> called;
  const Timer function = after_func(1h, [called] { called.close(); });
  EXPECT_TRUE(function.reset(1ms));
  called.recv();
  EXPECT_TRUE(after_func(1h, [] { FAIL(); }).stop());
  const Context context = Context().with_timeout(1ms);
  context.done().recv();
  EXPECT_EQ(context.error(), ContextError::deadline_exceeded);
  EXPECT_THROW(check(false), CheckFailed);
}

TEST(RealThreads, UseAConnection) {
  const auto ends = Connection::pair(2);
  spawn([far = ends.second] { far.write("hello"), far.close(); });
  std::string all;
  std::array<char, 3> buffer{};
  while (const IoResult part = ends.first.read(buffer)) all.append(buffer.data(), part.bytes);
  EXPECT_EQ(all, "hello");
}

}  // namespace
}  // namespace bubbles
