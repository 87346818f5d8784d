// Each slice runs on a thread of its own. All else happens on the calling thread.
//
// What a test shares with others is known only once it has run. So tests start side by side, and are kept
// apart from the moment that they are seen to use the same name. A failure beside a test that uses any is
// tried again alone.
#include "replay/suite/suite.h"

#include <algorithm>
#include <condition_variable>
#include <future>
#include <list>

#include "replay/campaign/shared_archive.h"
#include "replay/run/interrupt.h"
#include "replay/suite/budget.h"

namespace reweave::replay {
namespace {

using Stage = TestState::Stage;
using Role = SuiteTest::Role;

constexpr std::chrono::milliseconds kSuiteTick{100};
/// A test in which new orders are turning up gets this many times as long, and one with a single task that
/// much less. None gets nothing, since a bug need not come with a new order.
constexpr int kNoveltyWeight = 8;

struct Entry {
  TestState state;
  bool is_followed = false;  ///< A test that is to be explored cannot start before this one has ended.
  bool is_started = false;
  bool is_known = false;  ///< A slice has shown its footprint.
  bool is_running = false;
  std::set<const Entry*> beside;  ///< Those that ran during its last slice.

  [[nodiscard]] bool is_done() const { return state.stage() == Stage::done; }
  [[nodiscard]] bool may_disturb() const { return !is_known || !state.footprint().is_empty(); }
};

bool must_stay_apart(const Entry& one, const Entry& other) {
  const SuiteTest& first = one.state.test();
  const SuiteTest& second = other.state.test();
  return first.is_serial || second.is_serial ||
         std::ranges::any_of(first.locks,
                             [&](const std::string& lock) { return second.locks.contains(lock); }) ||
         one.state.footprint().shares_name_with(other.state.footprint()) ||
         (one.state.stays_apart() && other.may_disturb()) || (other.state.stays_apart() && one.may_disturb());
}

class Suite {
 public:
  Suite(const std::vector<SuiteTest>& tests, const SuiteOptions& options)
      : options_(&options),
        archive_(options.campaign.archive),
        budget_(options.campaign,
                static_cast<std::size_t>(std::ranges::count(tests, false, &SuiteTest::is_disabled))) {
    entries_.reserve(tests.size());
    for (const SuiteTest& test : tests) entries_.push_back({TestState(test, options.campaign)});
    for (const SuiteTest& test : tests) {
      if (test.role == Role::test && !test.is_disabled) mark_followed(test);
    }
  }

  report::SuiteResult run() && {
    for (;;) {
      const bool has_changed = settle();
      while (start_slice()) {
      }
      if (running_.empty() && !has_changed && !settle() && !stop_one()) break;
      await();
    }
    if (error_) std::rethrow_exception(error_);
    report::SuiteResult result{
        .seed = options_->campaign.seed, .interrupted = interrupted(), .elapsed = budget_.elapsed()};
    for (Entry& entry : entries_) result.tests.push_back(entry.state.release());
    return result;
  }

 private:
  struct Running {
    Entry* entry;
    std::size_t jobs;
    bool is_retry;
    Nanoseconds charged;  ///< Its limit, until it is known how long it took.
    bool has_ended = false;
    std::future<SliceResult> result;
  };

  void mark_followed(const SuiteTest& test) {
    for (const std::size_t index : test.after) {
      if (!std::exchange(entries_[index].is_followed, true)) mark_followed(entries_[index].state.test());
    }
  }

  [[nodiscard]] bool is_stopping() const { return interrupted() || error_; }

  [[nodiscard]] bool is_wanted(const Entry& entry) const {
    return is_stopping() ? entry.state.test().role == Role::clean_up : budget_.has_time_for(entry.state);
  }

  [[nodiscard]] bool is_ready(const Entry& entry) const {
    return std::ranges::all_of(entry.state.test().after,
                               [&](std::size_t index) { return entries_[index].is_done(); });
  }

  /// Decides what needs no slice. Returns whether there was any.
  bool settle() {
    bool has_changed = false;
    for (Entry& entry : entries_) {
      if (entry.is_running || entry.is_done()) continue;
      const Stage before = entry.state.stage();
      if (before == Stage::suspicion) {
        weigh_failure(entry);
      } else if (!is_wanted(entry)) {
        entry.state.stop(interrupted());
      } else if (!entry.is_started && is_ready(entry)) {
        check_fixtures(entry);
      }
      has_changed = has_changed || entry.state.stage() != before;
    }
    return has_changed;
  }

  static void weigh_failure(Entry& entry) {
    if (entry.state.stays_apart()) return entry.state.accept_failure();
    const Entry* neighbour = nullptr;
    for (const Entry* other : entry.beside) {
      if (!other->is_known && other->is_running) return;
      if (other->state.footprint().shares_name_with(entry.state.footprint()) ||
          (neighbour == nullptr && !other->state.footprint().is_empty()))
        neighbour = other;
    }
    neighbour != nullptr ? entry.state.doubt_failure(neighbour->state) : entry.state.accept_failure();
  }

  void check_fixtures(Entry& entry) {
    const SuiteTest& test = entry.state.test();
    for (const std::size_t index : test.set_ups) {
      const report::TestOutcome& set_up = entries_[index].state.outcome();
      if (set_up.status != report::Status::pass && set_up.status != report::Status::skipped)
        entry.state.finish(report::Status::inconclusive, report::Reason::needs_fixture, set_up.name);
    }
    if (test.role == Role::clean_up && (is_stopping() || !test.after.empty()) &&
        std::ranges::none_of(test.after, [&](std::size_t index) {
          return entries_[index].is_started || !is_cut_off(entries_[index]);
        }))
      entry.state.finish(report::Status::skipped, report::Reason::fixture_unused);
  }

  static bool is_cut_off(const Entry& entry) {
    const report::Reason reason = entry.state.outcome().reason;
    return reason == report::Reason::not_started || reason == report::Reason::interrupted;
  }

  /// Tests that wait for each other in a circle can never start.
  bool stop_one() {
    const auto entry = std::ranges::find_if_not(entries_, &Entry::is_done);
    if (entry == entries_.end()) return false;
    if (is_ready(*entry)) {
      entry->state.stop(interrupted());
    } else {
      entry->state.finish(report::Status::inconclusive, report::Reason::cannot_run,
                          "its DEPENDS form a cycle");
    }
    return true;
  }

  /// The lowest goes next: judging a failure, then first runs, and then retries and searches for equal times.
  [[nodiscard]] std::pair<int, Nanoseconds> rank_of(const Entry& entry) const {
    const TestState& state = entry.state;
    if (state.cut_at()) return {retry_time_ <= search_time_ ? 2 : 4, *state.cut_at()};
    if (state.stage() == Stage::search) {
      const report::TestOutcome& outcome = state.outcome();
      if (outcome.most_tasks < 2) return {3, outcome.elapsed * kNoveltyWeight};
      return {3, outcome.elapsed / (outcome.still_finding ? kNoveltyWeight : 1)};
    }
    return {entry.is_started ? 0 : 1, {}};
  }

  bool start_slice() {
    std::size_t free = options_->campaign.jobs;
    for (const Running& slice : running_) free -= std::min(free, slice.jobs);
    if (free == 0) return false;
    std::vector<Entry*> waiting;
    std::size_t unstarted = 0;
    std::size_t unfinished = 0;
    for (Entry& entry : entries_) {
      if (entry.is_done()) continue;
      if (entry.state.test().role == Role::test) {
        ++unfinished;
        unstarted += entry.is_started ? 0 : 1;
      }
      if (entry.is_running || entry.state.stage() == Stage::suspicion || !is_ready(entry) ||
          !is_wanted(entry))
        continue;
      if (!entry.is_started) check_fixtures(entry);
      if (!entry.is_done()) waiting.push_back(&entry);
    }
    if (unstarted == 0) budget_.note_all_started();
    Entry* next = choose(waiting);
    if (next == nullptr) return false;
    Allowance allowance = budget_.allowance(next->state, unstarted, unfinished);
    allowance.is_only_search = next->is_followed;
    const auto rivals = std::ranges::count_if(
        waiting, [&](const Entry* other) { return other == next || !must_stay_apart(*next, *other); });
    allowance.jobs = std::max<std::size_t>(free / static_cast<std::size_t>(rivals), 1);
    if (next->state.test().role != Role::test || next->state.stage() == Stage::native || next->state.cut_at())
      allowance.jobs = 1;
    start(*next, allowance);
    return true;
  }

  /// A test that has to wait for others to end holds back those that would keep it waiting.
  [[nodiscard]] Entry* choose(std::vector<Entry*> waiting) const {
    for (const Entry* blocked = nullptr; !waiting.empty();) {
      const auto best =
          std::ranges::min_element(waiting, {}, [&](const Entry* entry) { return rank_of(*entry); });
      Entry* entry = *best;
      const auto is_in_the_way = [&](const Entry* other) { return must_stay_apart(*entry, *other); };
      if (std::ranges::none_of(running_, is_in_the_way, &Running::entry)) return entry;
      waiting.erase(best);
      if (blocked == nullptr) std::erase_if(waiting, is_in_the_way);
      blocked = entry;
    }
    return nullptr;
  }

  void start(Entry& entry, const Allowance& allowance) {
    entry.beside.clear();
    for (const Running& other : running_) {
      entry.beside.insert(other.entry);
      other.entry->beside.insert(&entry);
    }
    entry.is_started = entry.is_running = true;
    const bool is_retry = entry.state.cut_at().has_value();
    Running& running = running_.emplace_back(
        Running{&entry, allowance.jobs, is_retry, is_retry ? *allowance.hard : Nanoseconds{}});
    retry_time_ += running.charged;
    running.result = std::async(std::launch::async, [this, &running, &test = entry.state.test(),
                                                     slice = entry.state.next_slice(allowance)] {
      const auto tell = [this](Running* ended) {
        const std::lock_guard lock(mutex_);
        ended->has_ended = true;
        ended_.notify_one();
      };
      const std::unique_ptr<Running, decltype(tell)> at_exit(&running, tell);
      return run_slice(test, slice, options_->serve_library);
    });
  }

  void await() {
    std::list<Running> ended;
    if (!running_.empty()) {
      std::unique_lock lock(mutex_);
      ended_.wait_for(lock, kSuiteTick,
                      [this] { return std::ranges::any_of(running_, &Running::has_ended); });
      for (auto slice = running_.begin(); slice != running_.end();) {
        if (const auto current = slice++; current->has_ended) ended.splice(ended.end(), running_, current);
      }
    }
    for (Running& slice : ended) take(slice);
    if (options_->on_progress && budget_.elapsed() >= next_progress_) show_progress();
  }

  void take(Running& slice) {
    Entry& entry = *slice.entry;
    entry.is_running = false;
    try {
      SliceResult result = slice.result.get();
      if (slice.is_retry) retry_time_ += result.elapsed - slice.charged;
      if (!slice.is_retry && entry.state.stage() == Stage::search) search_time_ += result.elapsed;
      entry.state.take(std::move(result));
      entry.is_known = true;
    } catch (const std::exception&) {
      error_ = std::current_exception();
      entry.state.stop(true);
    }
  }

  void show_progress() {
    next_progress_ = budget_.elapsed() + kSuiteTick;
    SuiteProgress progress{.tests = entries_.size(), .elapsed = budget_.elapsed()};
    for (const Entry& entry : entries_) {
      const report::TestOutcome& outcome = entry.state.outcome();
      progress.started += entry.is_started || entry.is_done() ? 1 : 0;
      progress.failing += outcome.status < report::Status::inconclusive ? 1 : 0;
      progress.runs += outcome.runs;
    }
    options_->on_progress(progress);
  }

  const SuiteOptions* options_;
  SharedArchive
      archive_;  ///< Opened at once, so that one that cannot be written is refused before anything runs.
  Budget budget_;
  std::vector<Entry> entries_;
  Nanoseconds retry_time_{};
  Nanoseconds search_time_{};
  Nanoseconds next_progress_{};
  std::exception_ptr error_;

  std::mutex mutex_;  ///< For Running::has_ended.
  std::condition_variable ended_;
  std::list<Running> running_;
};

}  // namespace

report::SuiteResult run_suite(const std::vector<SuiteTest>& tests, const SuiteOptions& options) {
  return Suite(tests, options).run();
}

}  // namespace reweave::replay
