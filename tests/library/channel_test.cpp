// Channels, select, locks, wait groups and connections within a bubble.
#include <array>
#include <atomic>
#include <condition_variable>
#include <future>
#include <mutex>
#include <shared_mutex>

#include "tests/library/bubble.h"

namespace bubbles {
namespace {

TEST(Channels, Row25_NilOnesWaitDurablyForEver) {
  const auto nil = Chan<int>::nil();
  EXPECT_THAT(explore([&] { nil.send(1); }), EndsIn(Verdict::deadlock, "nil channel"));
  EXPECT_THAT(explore([&] { nil.recv(); }), EndsIn(Verdict::deadlock, "nil channel"));
  EXPECT_THAT(explore([&] { select(on_recv(nil), on_send(nil, 1)); }), EndsIn(Verdict::deadlock, "select"));
  EXPECT_THAT(explore([] { select(); }), EndsIn(Verdict::deadlock, "select"));
  expect_pass(explore([&] { return select(on_recv(nil), on_recv(after(1s))) == 1; }));
}

REWEAVE_TEST(Channels, Row26_Closing) {
  const Chan<int> channel(2);
  channel.send(1);
  channel.send(2);
  spawn(
      [channel] { EXPECT_THAT(usage_error([&] { channel.send(3); }), HasSubstr("send on closed channel")); });
  wait();
  channel.close();
  EXPECT_EQ(channel.recv(), 1);
  EXPECT_EQ(channel.recv(), 2);
  EXPECT_EQ(channel.recv(), std::nullopt);
  EXPECT_THAT(usage_error([&] { channel.send(4); }), HasSubstr("send on closed channel"));
  EXPECT_THAT(usage_error([&] { select(on_send(channel, 4), otherwise()); }),
              HasSubstr("send on closed channel"));
  EXPECT_THAT(usage_error([&] { channel.close(); }), HasSubstr("close of closed channel"));
  EXPECT_THAT(usage_error([] { Chan<int>::nil().close(); }), HasSubstr("close of a nil channel"));
}

TEST(Channels, Row27_SelectTakesAnyReadyCaseAndNeverTheDefault) {
  const auto choose = [] {
    const Chan<int> full(1);
    const Chan<int> empty(1);
    const Chan<int> idle;
    full.send(1);
    return std::to_string(
        select(on_recv(full), otherwise(), on_send(empty, 1), on_recv(idle), on_recv(after(0s))));
  };
  EXPECT_THAT(outcomes(choose), ElementsAre("0", "2", "4"));
}

REWEAVE_TEST(Channels, Row28_WaitersAreServedInOrderOfArrival) {
  const Chan<int> from_senders;
  const Chan<int> to_receivers;
  for (int index = 0; index < 4; ++index) {
    spawn([=] { from_senders.send(index); });
    spawn([=] { EXPECT_EQ(to_receivers.recv(), index); });
    wait();
  }
  for (int index = 0; index < 4; ++index) {
    EXPECT_EQ(from_senders.recv(), index);
    to_receivers.send(index);
  }
}

TEST(Scheduling, Row29_TasksStartInEveryOrder) {
  const auto start = [] {
    std::string order;
    for (const char name : {'a', 'b', 'c'}) spawn([&order, name] { order += name; });
    wait();
    return order;
  };
  EXPECT_THAT(outcomes(start), ElementsAre("abc", "acb", "bac", "bca", "cab", "cba"));
}

TEST(Scheduling, Row30_SpinningOnTheClockIsAHang) {
  const auto spin = [](Nanoseconds delay, const std::function<void()>& pause) {
    return explore(
        [&] {
          std::atomic<bool> flag = false;
          const std::jthread setter([&] { sleep_for(delay), flag = true; });
          while (!flag) pause();
        },
        {.runs = 50, .hang_timeout = 200ms});
  };
  EXPECT_THAT(spin(1s, std::this_thread::yield), EndsIn(Verdict::hang, "spin"));
  EXPECT_THAT(spin(1s, [] { usleep(0); }), EndsIn(Verdict::hang, "spin"));
  EXPECT_THAT(spin(1s, [] {}), EndsIn(Verdict::hang, "spin"));
  expect_pass(spin(0s, std::this_thread::yield));
  expect_pass(spin(1s, [] { sleep_for(1ms); }));
}

REWEAVE_TEST(Channels, CarryMoveOnlyValuesToARangeFor) {
  for (const std::size_t capacity : {0, 1, 3}) {
    const Chan<std::unique_ptr<int>> channel(capacity);
    spawn([channel] {
      for (int value = 0; value < 5; ++value) channel.send(std::make_unique<int>(value));
      channel.close();
    });
    std::vector<int> values;
    for (const std::unique_ptr<int>& value : channel) values.push_back(*value);
    EXPECT_THAT(values, ElementsAre(0, 1, 2, 3, 4));
  }
}

REWEAVE_TEST(Channels, NoValueIsLostOrKept) {
  const auto token = std::make_shared<int>();
  {
    const Chan<std::shared_ptr<int>> channel(1);
    channel.send(token);
    std::shared_ptr<int> unsent = token;
    EXPECT_EQ(select(on_send(channel, std::move(unsent)), otherwise()), 1);
    EXPECT_EQ(unsent, token);  // NOLINT(bugprone-use-after-move)
  }
  EXPECT_EQ(token.use_count(), 1);
}

REWEAVE_TEST(Channels, CrossedSelectsDeliverEachValueOnce, .runs = 5000) {
  const std::array channels{Chan<int>(), Chan<int>(1)};
  std::multiset<int> sent;
  std::multiset<int> received;
  const auto keep = [&](std::optional<int> value) { received.insert(value.value_or(-1)); };
  WaitGroup group;
  for (int task = 0; task < 4; ++task) {
    group.spawn([&, task] {
      for (int value = task * 10; value < task * 10 + 4; ++value) {
        select(on_send(channels.at(value % 2), value, [&] { sent.insert(value); }),
               on_recv(channels[0], keep), on_recv(channels[1], keep), on_recv(after(1s)));
        sleep_for(task % 2 * 1s);
      }
    });
  }
  group.wait();
  select(on_recv(channels[1], keep), otherwise());
  EXPECT_EQ(sent, received);
}

REWEAVE_TEST(Locks, Row31And32_WaitingForOneIsDurable) {
  std::mutex mutex;
  std::shared_mutex shared;
  std::once_flag once;
  WaitGroup group;
  {
    const std::scoped_lock held(mutex, shared);
    group.spawn([&] { const std::lock_guard lock(mutex); });
    group.spawn([&] { const std::shared_lock lock(shared); });
    advance(1s);
  }
  for (int task = 0; task < 2; ++task) group.spawn([&] { std::call_once(once, [] { sleep_for(1s); }); });
  group.wait();
  EXPECT_EQ(elapsed(), 2s);
}

TEST(Locks, Row33_LockingTwiceIsADeadlock) {
  const auto twice = [] {
    std::mutex mutex;
    mutex.lock();
    mutex.lock();
  };
  EXPECT_THAT(explore(twice), EndsIn(Verdict::deadlock, "mutex"));
}

TEST(WaitGroups, Row34_WaitingIsDurableAndAnEmptyGroupIsFree) {
  WaitGroup group;
  group.add();
  group.done();
  expect_pass(explore([&] {
    group.spawn([] { sleep_for(1h); });
    group.wait();
    EXPECT_EQ(elapsed(), 1h);
    EXPECT_THAT(usage_error([&] { group.done(); }), HasSubstr("below zero"));
  }));
  EXPECT_THAT(explore([&] { group.add(), group.wait(); }), EndsIn(Verdict::deadlock, "wait group"));
}

TEST(Conditions, Row38_AnyWaiterWakesAndSoMayOneThatWasNotNotified) {
  const auto first_woken = [](bool notifies) {
    return outcomes([notifies] {
      std::mutex mutex;
      std::condition_variable condition;
      std::string woken;
      WaitGroup group;
      for (const char name : {'a', 'b'}) {
        group.spawn([&, name] {
          std::unique_lock lock(mutex);
          condition.wait(lock);  // NOLINT(bugprone-spuriously-wake-up-functions)
          woken += name;
        });
        wait();
      }
      if (notifies) condition.notify_one();
      advance(1s);
      const std::string seen = woken.empty() ? "nobody" : woken.substr(0, 1);
      condition.notify_all();
      group.wait();
      return seen;
    });
  };
  EXPECT_THAT(first_woken(true), ElementsAre("a", "b"));
  EXPECT_THAT(first_woken(false), ElementsAre("a", "b", "nobody"));
}

REWEAVE_TEST(Standard, FuturesAndThreadLocalsAreControlled) {
  static thread_local int uses = 0;
  auto answer = std::async(std::launch::async, [] { return sleep_for(1h), ++uses; });
  EXPECT_EQ(answer.wait_for(1min), std::future_status::timeout);
  EXPECT_EQ(answer.get(), 1);
  EXPECT_EQ(++uses, 1);
  EXPECT_EQ(elapsed(), 1h);
}

REWEAVE_TEST(Connections, Row46_ReadsAndWritesAreDurableAndHaveDeadlines) {
  const auto [near, far] = Connection::pair(0);
  std::array<char, 8> buffer{};
  near.set_read_deadline(kStart + 1h);
  EXPECT_EQ(near.read(buffer), (IoResult{0, IoStatus::timed_out}));
  EXPECT_EQ(elapsed(), 1h);

  for (const char* text : {"aaa", "bbb"})
    spawn([near = near, text] { EXPECT_EQ(near.write(text), IoResult{3}); });
  wait();
  std::string all;
  while (all.size() < 6) all.append(buffer.data(), far.read({buffer.data(), 2}).bytes);
  EXPECT_THAT(all, testing::AnyOf("aaabbb", "bbbaaa"));
  wait();
}

REWEAVE_TEST(Connections, CloseAndLateDeadlinesEndTheCallsThatWait) {
  const auto ends = Connection::pair(4);
  const Connection& near = ends.first;
  const Connection& far = ends.second;
  std::array<char, 8> buffer{};
  WaitGroup group;
  group.spawn([&] { EXPECT_EQ(near.write("abcdef"), (IoResult{4, IoStatus::timed_out})); });
  wait();
  near.set_write_deadline(kStart + 1s);
  group.wait();
  group.spawn([&] { EXPECT_EQ(near.read(buffer).status, IoStatus::closed); });
  near.close();
  group.wait();
  EXPECT_EQ(far.read(buffer), IoResult{4});
  EXPECT_EQ(far.read(buffer).status, IoStatus::end_of_stream);
  EXPECT_EQ(far.write("x").status, IoStatus::broken_pipe);
}

}  // namespace
}  // namespace bubbles
