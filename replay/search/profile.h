// Who accessed what in one run, and how often: what the surw strategy takes its weights from.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <vector>

#include "engine/protocol/lane.h"

namespace reweave::replay {

class Profile {
 public:
  Profile() = default;
  /// Of the lane's last run, or of its start if it is long. It leaves out the set-up, and the steps at the
  /// sorted code addresses of `quiet`.
  Profile(const Lane& lane, std::span<const std::uint64_t> quiet);

  /// Whether any object was written, and used by two tasks.
  [[nodiscard]] bool has_shared_object() const { return !shared_.empty(); }

  /// The data of a plan, for a shared object that is drawn by its number of accesses. With `by_code`,
  /// whatever the same code uses counts as that object.
  [[nodiscard]] std::vector<std::uint64_t> walk(std::uint64_t draw, bool by_code) const;

 private:
  using Counts = std::map<TaskId, std::uint64_t>;

  struct Object {
    std::uint64_t key = 0;  ///< See walk::object_key. 0 if it has no address.
    std::uint64_t mask = 0;
    bool written = false;
    std::uint64_t accesses = 0;
    Counts counts;
    std::set<std::uint64_t> sites;
  };

  struct ProfiledTask {
    TaskName name = TaskName::root;
    TaskId parent{};
    ChildCounts children;
  };

  std::vector<ProfiledTask> tasks_{1};
  std::map<std::uint64_t, Counts> by_site_;
  std::vector<Object> shared_;
  std::vector<std::uint64_t> accesses_up_to_;  ///< Of `shared_`, summed.
};

}  // namespace reweave::replay
