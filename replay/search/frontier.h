// What is left of an exhaustive search's tree: one path for each job, which share their beginnings.
//
// A lane takes a path, works on the part below a floor, and hands back the path of its last run. A job with
// no path starts one at the shallowest open move above another's floor. Finished subtrees are forgotten, so
// memory follows the length of a run and the number of jobs.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "engine/protocol/exploration.h"

namespace reweave::replay {

class Frontier {
 public:
  /// If `is_shared`, lanes leave work above their floors for others to take.
  explicit Frontier(bool is_shared) : is_shared_(is_shared), idle_{Path{.is_primed = true}} {}

  /// Writes a path and its floor into `lane`. False if there is no work until another comes back.
  bool hand_out(exploration::Exploration& lane);

  [[nodiscard]] bool is_out(const exploration::Exploration& lane) const { return out_.contains(&lane); }

  /// Takes in what a lane that is out has found. False, and the path is lost, if its run left it damaged.
  bool take_back(const exploration::Exploration& lane);

  [[nodiscard]] bool is_finished() const;

 private:
  struct SharedNode {
    exploration::Node node;
    std::vector<exploration::Branch> branches;
    /// A lane is yet to say what the last branch touches. A later one needs that, or it would repeat runs.
    bool awaits_footprint = false;

    [[nodiscard]] bool can_branch() const {
      return !awaits_footprint && node.open() != exploration::Move::none;
    }
  };

  struct PathEntry {
    std::shared_ptr<SharedNode> shared;
    std::size_t branch = 0;
  };

  struct Path {
    std::vector<PathEntry> entries;
    bool is_primed = false;  ///< It is yet to be run.
    std::size_t floor = 0;
  };

  static Path branch_from(const Path& path, std::size_t depth);
  std::optional<Path> continue_idle_path();
  [[nodiscard]] std::optional<Path> split_busy_path() const;
  [[nodiscard]] std::size_t floor_for(const Path& path) const;

  bool is_shared_;
  std::vector<Path> idle_;
  std::map<const exploration::Exploration*, Path> out_;
};

}  // namespace reweave::replay
