// interpreter LEDGER TASK...: explores a script. A task is a list such as "lock 0 wait 1".
#include <fcntl.h>
#include <linux/futex.h>
#include <poll.h>
#include <semaphore.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <reweave/reweave.h>
#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <mutex>
#include <shared_mutex>
#include <sstream>
#include <thread>
#include <vector>

#include "../script.h"

namespace {

using namespace std::chrono_literals;
using reweave::test::Do;
using reweave::test::Instruction;
using reweave::test::Ledger;
using Program = std::vector<Instruction>;

constexpr int kTurnsBeforeCut = 2;
constexpr int kSeqCst = __ATOMIC_SEQ_CST;

Ledger* ledger = nullptr;

struct Log {
  std::array<char, 20> seen{};
  std::size_t size = 0;
  bool is_cut = false;
};

/// What the tasks of one run share.
struct World {
  alignas(8) std::array<int, 2> words{};
  std::array<std::timed_mutex, 2> mutexes;
  std::array<int, 2> counts{};
  std::shared_mutex rwlock;
  int shared_count = 0;
  std::mutex waiters_mutex;
  std::condition_variable condition;
  int wakeups = 0;
  sem_t semaphore{};
  std::once_flag once;
  int first = 0;
  pthread_barrier_t barrier{};
  std::array<int, 2> pipe{};
  std::optional<reweave::Timer> callback;
  std::array<reweave::Chan<int>, 2> channels{reweave::Chan<int>(0), reweave::Chan<int>(1)};
  reweave::Timer timer{1s};
  reweave::WaitGroup group;
  std::atomic<bool> flag{false};
  std::atomic<bool> spin_lock{false};
  int spin_count = 0;
  std::array<Log, 8> logs;
};

class Task {
 public:
  Task(World& world, int number, Log& log) : world_(&world), number_(number), log_(&log) {}

  void run(const Program& program) {
    for (const Instruction instruction : program) {
      if (!std::exchange(skips_, false)) execute(instruction.what, instruction.operand);
      if (log_->is_cut) break;
    }
    for (const int which : {0, 1}) execute(Do::unlock, which);
    if (child_.joinable()) child_.detach();
    log_->seen.at(log_->size++) = '.';
  }

 private:
  void see(long value) {
    last_ = value;
    log_->seen.at(log_->size++) = static_cast<char>('0' + value);
  }

  /// Nothing in a turn changes unless loops are being cut.
  template <class Condition>
  bool spin_until(bool yields, Condition condition) {
    for (int turns = 0; !condition();) {
      if (ledger->cuts_loops && ++turns == kTurnsBeforeCut) {
        log_->is_cut = true;
        return false;
      }
      if (yields) std::this_thread::yield();
    }
    return true;
  }

  void see_under(bool is_locked, int which) {
    see(is_locked ? ++world_->counts.at(which) : 0);
    if (is_locked) world_->mutexes.at(which).unlock();
  }

  void execute(Do what, int which) {
    if (what <= Do::store_both) return use_atomic(what, which);
    if (what <= Do::timed_lock) return use_mutex(what, which);
    if (what <= Do::try_write_locked) return use_rwlock(what);
    if (what <= Do::notify_all) return use_condition(what, which);
    if (what <= Do::call_once) return use_other(what, which);
    if (what <= Do::poll_pipe) return use_system(what, which);
    if (what <= Do::wait_for_group) return use_library(what, which);
    if (what <= Do::fail_if_zero) return steer(what, which);
    loop(what, which);
  }

  void use_atomic(Do what, int which) {
    int* word = &world_->words.at(which);
    int expected = 0;
    if (what == Do::load) see(__atomic_load_n(word, kSeqCst));
    if (what == Do::store) __atomic_store_n(word, number_, kSeqCst);
    if (what == Do::exchange) see(__atomic_exchange_n(word, ++exchanges_ * 8 + number_, kSeqCst));
    if (what == Do::store_both)
      __atomic_store_n(reinterpret_cast<long*>(world_->words.data()), number_, kSeqCst);
    if (what != Do::compare_exchange) return;
    __atomic_compare_exchange_n(word, &expected, number_, false, kSeqCst, kSeqCst);
    see(expected);
  }

  void use_mutex(Do what, int which) {
    std::timed_mutex& mutex = world_->mutexes.at(which);
    if (what == Do::unlock && std::exchange(holds_.at(which), false)) mutex.unlock();
    if (holds_.at(which)) return;
    if (what == Do::lock || what == Do::count_locked) mutex.lock();
    if (what == Do::count_locked) see_under(true, which);
    if (what == Do::try_lock) see_under(mutex.try_lock(), which);
    if (what == Do::timed_lock) see_under(mutex.try_lock_for(1s), which);
    if (what != Do::lock) return;
    holds_.at(which) = true;
    see(++world_->counts.at(which));
  }

  void use_rwlock(Do what) {
    if (what == Do::read_locked || what == Do::try_read_locked) {
      std::shared_lock lock(world_->rwlock, std::defer_lock);
      if (what == Do::read_locked) lock.lock();
      see(lock || lock.try_lock() ? 1 + world_->shared_count : 0);
    } else {
      std::unique_lock lock(world_->rwlock, std::defer_lock);
      if (what == Do::write_locked) lock.lock();
      see(lock || lock.try_lock() ? ++world_->shared_count : 0);
    }
  }

  void use_condition(Do what, int which) {
    if (what == Do::notify_one) return world_->condition.notify_one();
    if (what == Do::notify_all) return world_->condition.notify_all();
    std::unique_lock lock(world_->waiters_mutex);
    if (what == Do::wait) {
      world_->condition.wait(lock);  // NOLINT(bugprone-spuriously-wake-up-functions): those are outcomes too.
    } else {
      const timespec deadline = in(which);
      see(pthread_cond_timedwait(world_->condition.native_handle(), lock.mutex()->native_handle(),
                                 &deadline) == 0);
    }
    see(++world_->wakeups);
    see(in(0).tv_sec % 10);
  }

  static timespec in(int seconds) { return {time(nullptr) + seconds, 0}; }

  void use_other(Do what, int which) {
    sem_t* semaphore = &world_->semaphore;
    const timespec deadline = in(which);
    if (what == Do::post) sem_post(semaphore);
    if (what == Do::acquire) see(sem_wait(semaphore) == 0);
    if (what == Do::try_acquire) see(sem_trywait(semaphore) == 0);
    if (what == Do::timed_acquire) see(sem_timedwait(semaphore, &deadline) == 0);
    const timespec timeout{which, 0};
    int* word = world_->words.data();
    if (what == Do::futex_wait) see(syscall(SYS_futex, word, FUTEX_WAIT, 0, &timeout) == 0 ? 0 : errno % 7);
    if (what == Do::futex_wake) see(syscall(SYS_futex, word, FUTEX_WAKE, 1 + which));
    if (what != Do::call_once) return;
    std::call_once(world_->once, [this] { world_->first = number_; });
    see(world_->first);
  }

  void use_system(Do what, int which) {
    auto byte = static_cast<char>(number_);
    pollfd readable{world_->pipe[0], POLLIN, 0};
    if (what == Do::arrive) see(pthread_barrier_wait(&world_->barrier) != 0);
    if (what == Do::write_pipe) see(write(world_->pipe[1], &byte, 1));
    if (what == Do::read_pipe) see(read(world_->pipe[0], &byte, 1) == 1 ? byte : 0);
    if (what == Do::poll_pipe) see(poll(&readable, 1, 1000 * which));
  }

  void use_library(Do what, int which) {
    using reweave::on_recv;
    using reweave::on_send;
    using reweave::select;
    const reweave::Chan<int>& channel = world_->channels.at(which);
    const reweave::Chan<int>& other = world_->channels.at(1 - which);
    const auto take = [this](std::optional<int> value) { see(value.value_or(0)); };
    const auto pick = [this](std::size_t index) { see(static_cast<long>(index)); };
    if (what == Do::send) channel.send(number_);
    if (what == Do::receive) take(channel.recv());
    if (what == Do::try_send) pick(select(on_send(channel, number_), reweave::otherwise()));
    if (what == Do::try_receive) pick(select(on_recv(channel, take), reweave::otherwise()));
    if (what == Do::close) channel.close();
    if (what == Do::size) pick(channel.size());
    if (what == Do::select_receives) pick(select(on_recv(channel, take), on_recv(other, take)));
    if (what == Do::select_send_or_receive) pick(select(on_send(channel, number_), on_recv(other, take)));
    if (what == Do::select_timer) pick(select(on_recv(channel, take), on_recv(world_->timer.chan())));
    if (what == Do::stop_timer) see(world_->timer.stop());
    if (what == Do::reset_timer) see(world_->timer.reset(std::chrono::seconds(which)));
    if (what == Do::stop_callback) see(world_->callback->stop());
    if (what == Do::reset_callback) see(world_->callback->reset(std::chrono::seconds(which)));
    if (what == Do::done) world_->group.add(which == 0 ? -1 : 1);
    if (what == Do::wait_for_group) world_->group.wait();
  }

  void steer(Do what, int which) {
    if (what == Do::sleep) std::this_thread::sleep_for(std::chrono::seconds(1 + which));
    if (what == Do::yield) std::this_thread::yield();
    if (what == Do::skip_if_zero) skips_ = last_ == 0;
    if (what == Do::fail_if_zero) reweave::check(last_ != 0);
    if (what == Do::join_child && child_.joinable()) child_.join();
    if (what != Do::start_child || std::exchange(has_child_, true)) return;
    child_ = std::thread([world = world_, number = number_ + 4, which] {
      Task(*world, number, world->logs.at(number - 1)).execute(Do::exchange, which);
    });
  }

  void loop(Do what, int which) {
    World& world = *world_;
    const bool yields = which == 1;
    if (what == Do::raise_flag) {
      const std::lock_guard lock(world.waiters_mutex);
      world.flag = true;
    }
    if (what == Do::await_flag) spin_until(yields, [&] { return world.flag.load(); });
    if (what == Do::await_flag_locked) {
      spin_until(yields, [&] {
        const std::lock_guard lock(world.waiters_mutex);
        return world.flag.load();
      });
    }
    if (what == Do::count_spin_locked &&
        spin_until(yields, [&] { return !world.spin_lock.exchange(true); })) {
      see(++world.spin_count);
      world.spin_lock = false;
    }
    if (what == Do::count_try_locked && spin_until(yields, [&] { return world.mutexes[0].try_lock(); })) {
      see_under(true, 0);
    }
    if (what == Do::count_both_locked && spin_until(false, [&] { return try_both(which); })) {
      see_under(true, 0);
      see_under(true, 1);
    }
  }

  bool try_both(int first) {
    world_->mutexes.at(first).lock();
    if (world_->mutexes.at(1 - first).try_lock()) return true;
    world_->mutexes.at(first).unlock();
    return false;
  }

  World* world_;
  int number_;
  Log* log_;
  long last_ = 1;
  int exchanges_ = 0;
  bool skips_ = false;
  bool has_child_ = false;
  std::array<bool, 2> holds_{};
  std::thread child_;
};

void write_outcome(const World& world) {
  if (std::ranges::any_of(world.logs, &Log::is_cut)) return;
  char* out = ledger->entries.at(ledger->size++).data();
  for (const Log& log : world.logs) {
    out = std::copy_n(log.seen.data(), log.size, out);
    *out++ = '|';
  }
  for (const int word : world.words) *out++ = static_cast<char>('0' + word);
  *out = '\0';
}

Program parse(const char* text) {
  using reweave::test::kDoNames;
  Program program;
  std::istringstream words(text);
  std::string name;
  for (int operand = 0; words >> name >> operand;) {
    program.push_back({static_cast<Do>(std::ranges::find(kDoNames, name) - kDoNames.begin()), operand});
  }
  return program;
}

}  // namespace

int main(int count, char** arguments) {
  const int file = open(arguments[1], O_RDWR | O_CLOEXEC);
  ledger = static_cast<Ledger*>(mmap(nullptr, sizeof(Ledger), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0));
  std::vector<Program> programs;
  for (int index = 2; index < count; ++index) programs.push_back(parse(arguments[index]));

  const auto uses = [&programs](Do first, Do last) {
    return std::ranges::any_of(programs, [&](const Program& program) {
      return std::ranges::any_of(program,
                                 [&](Instruction it) { return it.what >= first && it.what <= last; });
    });
  };
  const bool uses_pipe = uses(Do::write_pipe, Do::poll_pipe);
  const bool uses_callback = uses(Do::stop_callback, Do::reset_callback);

  const auto body = [&] {
    World& world = *new World;  // Tasks that are stuck keep it in use.
    sem_init(&world.semaphore, 0, 0);
    pthread_barrier_init(&world.barrier, nullptr, 2);
    world.group.add(1);
    if (uses_pipe) reweave::check(pipe(world.pipe.data()) == 0);
    if (uses_callback)
      world.callback =
          reweave::after_func(1s, [&world] { __atomic_add_fetch(world.words.data(), 1, kSeqCst); });
    for (int number = 1; const Program& program : programs) {
      reweave::spawn(
          [&world, &program, number] { Task(world, number, world.logs.at(number - 1)).run(program); });
      ++number;
    }
    reweave::wait();
    reweave::advance(1h);
    // Or a spurious wakeup could set a task going while its log is read.
    world.waiters_mutex.lock();
    reweave::wait();
    write_outcome(world);
    // Closing the pipe would wake a task that is stuck on it.
    const auto has_ended = [](const Log& log) { return log.size != 0 && log.seen.at(log.size - 1) == '.'; };
    if (uses_pipe && std::all_of(world.logs.begin(), world.logs.begin() + count - 2, has_ended)) {
      std::ranges::for_each(world.pipe, close);
    }
  };
  return reweave::explore(body, {.name = "script"}).passed() ? 0 : 1;
}
