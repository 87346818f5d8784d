// Generates operations for three tasks, and checks their results against a sequential model. The failure
// shrinks to two tasks that each insert one key.
#include <reweave/property.h>

#include <iostream>
#include <mutex>
#include <set>

class SharedSet {
 public:
  /// The bug: the lock is let go between looking and inserting.
  bool insert(int key) {
    if (contains(key)) return false;
    const std::lock_guard lock(mutex_);
    keys_.insert(key);
    return true;
  }

  bool erase(int key) {
    const std::lock_guard lock(mutex_);
    return keys_.erase(key) == 1;
  }

 private:
  bool contains(int key) {
    const std::lock_guard lock(mutex_);
    return keys_.contains(key);
  }

  std::mutex mutex_;
  std::set<int> keys_;
};

struct Operation {
  bool erases;
  int key;
};

std::ostream& operator<<(std::ostream& out, const Operation& operation) {
  return out << (operation.erases ? "erase " : "insert ") << operation.key;
}

int main() {
  const auto operation = rc::gen::construct<Operation>(rc::gen::arbitrary<bool>(), rc::gen::inRange(0, 5));
  const reweave::Result result =
      reweave::explore_property(reweave::lists_for_tasks(3, 30, operation), [](const auto& lists) {
        SharedSet set;
        reweave::check_linearizable(
            lists, [&](Operation op) { return op.erases ? set.erase(op.key) : set.insert(op.key); },
            std::set<int>(),
            [](std::set<int>& model, Operation op) {
              return op.erases ? model.erase(op.key) == 1 : model.insert(op.key).second;
            });
      });
  std::cout << result.report;
  return result.verdict == reweave::Verdict::failure ? 0 : 1;
}
