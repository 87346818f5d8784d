// A script in a running interpreter, whose schedules a test can search in several ways.
#pragma once

#include <cstdint>
#include <memory>
#include <ostream>
#include <set>
#include <string>
#include <vector>

#include "replay/run/command.h"
#include "replay/run/factory.h"
#include "report/campaign/exhaustion.h"
#include "tests/exhaustive/script.h"
#include "tests/support/files.h"

namespace reweave::test {

struct Script {
  std::vector<std::vector<Instruction>> tasks;

  /// The interpreter's arguments.
  [[nodiscard]] std::vector<std::string> words() const;
};

std::ostream& operator<<(std::ostream& out, const Script& script);

struct SearchSetup {
  report::ExhaustiveOptions options{.samples = false};
  Clock clock = Clock::strict;
  bool cuts_loops = false;
  /// With more than one, batches have many sizes and come back out of order, the same way each time.
  std::size_t jobs = 1;
  /// If not 0, that many random runs take the place of the search.
  std::uint64_t random_runs = 0;
};

struct Searched {
  /// With one job and reduction, only those of completed runs: an abandoned run must not make up for a miss.
  std::set<std::string> outcomes;
  std::uint64_t runs = 0;
  bool is_finished = false;
  bool is_too_big = false;  ///< It was stopped, to keep the test short.
};

class Subject {
 public:
  explicit Subject(const Script& script);

  Searched search(const SearchSetup& setup);

 private:
  struct Unmap {
    void operator()(Ledger* ledger) const;
  };

  static Ledger* make_ledger(const std::string& path);
  void read_outcomes(const Lane& lane, bool only_completed, Searched& searched);

  TemporaryFolder folder_;
  std::unique_ptr<Ledger, Unmap> ledger_;
  /// Lets its program end by itself, since one that is killed leaves its folder behind.
  struct AwaitedCommand : replay::Command {
    using Command::Command;
    ~AwaitedCommand() { next_offer(); }
  };

  AwaitedCommand command_;
  replay::Factory factory_;
};

}  // namespace reweave::test
