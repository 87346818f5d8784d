// Correct uses of the standard library, which must pass under every schedule. Its argument names one, and
// without an argument it lists them.
#include <array>
#include <atomic>
#include <barrier>
#include <cassert>
#include <chrono>
#include <condition_variable>
#include <cstdio>
#include <future>
#include <iostream>
#include <latch>
#include <map>
#include <memory>
#include <mutex>
#include <random>
#include <regex>
#include <semaphore>
#include <shared_mutex>
#include <sstream>
#include <stdexcept>
#include <stop_token>
#include <string>
#include <thread>
#include <vector>

// Some compilers bring the headers of a glibc that lacks it.
extern "C" [[gnu::weak]] unsigned weak_arc4random() asm("arc4random");

namespace {

using namespace std::chrono_literals;

unsigned draw_from_glibc() { return weak_arc4random != nullptr ? weak_arc4random() : 0; }

template <class Function>
void both(Function function) {
  std::thread first(function, 0);
  std::thread second(function, 1);
  first.join();
  second.join();
}

void use_mutex() {
  std::mutex m;
  std::string s;
  both([&](int) {
    std::lock_guard l(m);
    s += "a long enough piece of text";
  });
}

void use_cv() {
  std::mutex m;
  std::condition_variable c;
  int x = 0;
  both([&](int i) {
    std::unique_lock l(m);
    if (i) {
      x = 1;
      c.notify_all();
    } else
      assert(c.wait_for(l, 10s, [&] { return x; }));
  });
}

void use_stop() {
  std::mutex m;
  std::condition_variable_any c;
  std::jthread t([&](const std::stop_token& s) {
    std::unique_lock l(m);
    c.wait(l, s, [] { return false; });
  });
}

void use_stop_callback() {
  std::stop_source s;
  int x = 0;
  both([&](int i) {
    if (i)
      s.request_stop();
    else {
      {
        std::stop_callback c(s.get_token(), [&] { x++; });
      }
      x++;
    }
  });
}

void use_latch() {
  std::latch l(2);
  int x[2];
  both([&](int i) {
    x[i] = 1;
    l.arrive_and_wait();
    assert(x[1 - i]);
  });
}

void use_barrier() {
  std::barrier b(2);
  int x[2];
  both([&](int i) {
    for (int r = 1; r < 3; r++) {
      x[i] = r;
      b.arrive_and_wait();
      assert(x[1 - i] == r);
      b.arrive_and_wait();
    }
  });
}

void use_semaphore() {
  std::binary_semaphore s(0);
  int x = 0;
  both([&](int i) {
    if (i) {
      x = 1;
      s.release();
    } else {
      s.acquire();
      assert(x);
    }
  });
}

void use_semaphore_timed() {
  std::counting_semaphore<> s(0);
  auto t = std::chrono::steady_clock::now();
  assert(!s.try_acquire_for(50ms));
  assert(std::chrono::steady_clock::now() - t >= 50ms);
  int x = 0;
  both([&](int i) {
    if (i) {
      x = 1;
      s.release();
    } else {
      assert(s.try_acquire_for(100s));
      assert(x);
    }
  });
}

void use_wait32() {
  std::atomic<int> a{0};
  int x = 0;
  both([&](int i) {
    if (i) {
      x = 1;
      a = 1;
      a.notify_one();
    } else {
      a.wait(0);
      assert(x);
    }
  });
}

void use_wait64() {
  std::atomic<long> a{0};
  std::atomic<bool> b{false};
  int x = 0;
  both([&](int i) {
    if (i) {
      x = 1;
      a = 1;
      a.notify_one();
      b.wait(false);
    } else {
      a.wait(0);
      assert(x);
      b = true;
      b.notify_all();
    }
  });
}

void use_future() {
  std::promise<std::string> p;
  auto f = p.get_future();
  both([&](int i) {
    if (i)
      p.set_value(std::string(99, 'x'));
    else
      assert(f.get().size() == 99);
  });
}

void use_future_timed() {
  auto f = std::async(std::launch::async, [] {
    std::this_thread::sleep_for(20ms);
    return std::string(99, 'x');
  });
  while (f.wait_for(5ms) != std::future_status::ready) {
  }
  assert(f.get().size() == 99);
}

void use_future_throw() {
  auto f = std::async(std::launch::async, [] { throw std::runtime_error(std::string(99, 'x')); }).share();
  both([&](int) {
    auto g = f;  // Each thread needs its own. NOLINT(performance-unnecessary-copy-initialization)
    try {
      g.get();
    } catch (std::exception& e) {
      assert(e.what()[0] == 'x');
    }
  });
}

void use_at_exit() {
  std::promise<int> p;
  auto f = p.get_future();
  std::thread t([&] { p.set_value_at_thread_exit(3); });
  assert(f.get() == 3);
  t.join();
}

void use_shared_ptr() {
  auto p = std::make_shared<std::string>(99, 'x');
  std::weak_ptr w = p;
  std::thread a([p] { assert((*p)[0] == 'x'); }), b([w] {
    if (auto q = w.lock()) assert((*q)[1] == 'x');
  });
  p.reset();
  a.join();
  b.join();
}

#ifdef __cpp_lib_atomic_shared_ptr
void use_atomic_shared_ptr() {
  std::atomic<std::shared_ptr<int>> p{std::make_shared<int>(1)};
  both([&](int i) {
    if (i)
      p = std::make_shared<int>(2);
    else
      assert(*p.load());
  });
}
#endif

void use_shared_mutex() {
  std::shared_mutex m;
  int x = 0;
  both([&](int i) {
    if (i) {
      std::unique_lock l(m);
      x++;
    } else {
      std::shared_lock l(m);
      assert(x < 2);
    }
  });
}

void use_timed_mutex() {
  std::timed_mutex m;
  int x = 0;
  both([&](int) {
    assert(m.try_lock_for(100s));
    x++;
    m.unlock();
  });
}

void use_call_once() {
  std::once_flag o;
  std::string x;
  both([&](int) {
    std::call_once(o, [&] {
      x.assign(99, 'x');
      std::this_thread::yield();
    });
    assert(x.size() == 99);
  });
}

void use_static_local() {
  both([](int) {
    static std::string s = (std::this_thread::yield(), std::string(99, 'x'));
    assert(s[98] == 'x');
  });
}

void use_thread_local() {
  for (int i = 0; i < 2; i++)
    both([](int) {
      thread_local std::vector<int> v;
      v.push_back(1);
      assert(v.size() == 1);
    });
}

void use_exceptions() {
  both([](int i) {
    try {
      throw i;
    } catch (int j) {
      std::this_thread::yield();
      try {
        throw;
      } catch (int k) {
        assert(k == i);
      }
    }
  });
}

void use_streams() {
  both([](int i) {
    std::ostringstream o;
    o << i << 1.5 << "x";
    std::cout << o.str() << i << 1.5 << '\n' << std::flush;
  });
}

void use_random() {
  std::random_device d;
  unsigned a = d(), b = draw_from_glibc();
  std::mutex m;
  both([&](int) {
    for (unsigned i = 0; i < a % 7 + b % 11; i++) std::lock_guard l(m);
  });
}

void use_spin() {
  std::atomic<bool> a{false};
  both([&](int i) {
    if (i) {
      std::this_thread::sleep_for(1ms);
      a = true;
    } else
      while (!a) std::this_thread::yield();
  });
}

void use_float_add() {
  std::atomic<double> a{0};
  both([&](int) { a += 1; });
  assert(a == 2);
}

void use_wide_cas() {
  struct P {
    long a, b;
  };
  std::atomic<P> a{P{}};
  both([&](int) {
    P p = a;
    while (!a.compare_exchange_weak(p, {p.a + 1, 0})) {
    }
  });
  assert(a.load().a == 2);
}

/// The waiter may only ever see the new count within the library.
void use_latch_wait() {
  std::latch ready(1);
  int answer = 0;
  both([&](int i) {
    if (i) {
      answer = 42;
      ready.count_down();
    } else {
      ready.wait();
      assert(answer == 42);
    }
  });
}

/// The last weak pointer frees the counts, which the others have used.
void use_weak_ptr() {
  std::array<std::weak_ptr<int>, 2> pointers;
  pointers.fill(std::make_shared<int>(1));
  both([&](int i) {
    assert(pointers[i].expired());
    pointers[i].reset();
  });
}

void use_regex() {
  both([](int) { assert(std::regex_match("a1", std::regex("[a-z]\\d"))); });
}

}  // namespace

int main(int count, char** arguments) {
  const std::map<std::string, void (*)()> uses{
      {"mutex", use_mutex},
      {"cv", use_cv},
      {"stop", use_stop},
      {"stop_callback", use_stop_callback},
      {"latch", use_latch},
      {"barrier", use_barrier},
      {"semaphore", use_semaphore},
      {"semaphore_timed", use_semaphore_timed},
      {"wait32", use_wait32},
      {"wait64", use_wait64},
      {"future", use_future},
      {"future_timed", use_future_timed},
      {"future_throw", use_future_throw},
      {"at_exit", use_at_exit},
      {"shared_ptr", use_shared_ptr},
#ifdef __cpp_lib_atomic_shared_ptr
      {"atomic_shared_ptr", use_atomic_shared_ptr},
#endif
      {"shared_mutex", use_shared_mutex},
      {"timed_mutex", use_timed_mutex},
      {"call_once", use_call_once},
      {"static_local", use_static_local},
      {"thread_local", use_thread_local},
      {"exceptions", use_exceptions},
      {"streams", use_streams},
      {"random", use_random},
      {"spin", use_spin},
      {"float_add", use_float_add},
      {"wide_cas", use_wide_cas},
      {"latch_wait", use_latch_wait},
      {"weak_ptr", use_weak_ptr},
      {"regex", use_regex},
  };
  if (count > 1) {
    uses.at(arguments[1])();
  } else {
    for (const auto& [name, use] : uses) std::puts(name.c_str());
  }
}
