#include "replay/search/frontier.h"

#include <algorithm>
#include <utility>

namespace reweave::replay {

using exploration::Branch;
using exploration::Exploration;
using exploration::Move;
using exploration::Node;

namespace {

/// The program can write anything into the lane.
bool is_well_formed(const Exploration& lane, std::size_t floor) {
  std::uint32_t end = 0;
  for (const Node& node : lane.nodes.view()) {
    if (node.branches_end <= std::exchange(end, node.branches_end)) return false;
  }
  return !lane.in_use && lane.nodes.view().size() >= floor && end <= lane.branches.view().size();
}

}  // namespace

Frontier::Path Frontier::branch_from(const Path& path, std::size_t depth) {
  const auto end = path.entries.begin() + static_cast<std::ptrdiff_t>(depth) + 1;
  Path next{.entries = {path.entries.begin(), end}, .is_primed = true};
  SharedNode& shared = *next.entries.back().shared;
  const Move move = shared.node.open();
  shared.node.started.add(move);
  shared.awaits_footprint = true;
  next.entries.back().branch = shared.branches.size();
  shared.branches.push_back({.move = move});
  return next;
}

/// A path that is dropped has open moves only at forks that a busy path passes through.
std::optional<Frontier::Path> Frontier::continue_idle_path() {
  while (!idle_.empty()) {
    Path path = std::move(idle_.back());
    idle_.pop_back();
    if (path.is_primed) return path;
    for (std::size_t depth = path.entries.size(); depth-- > 0;) {
      if (path.entries[depth].shared->can_branch()) return branch_from(path, depth);
    }
  }
  return std::nullopt;
}

std::optional<Frontier::Path> Frontier::split_busy_path() const {
  const Path* best = nullptr;
  std::size_t best_depth = exploration::kMaxDepth;
  for (const auto& [lane, path] : out_) {
    for (std::size_t depth = 0; depth < std::min(path.floor, best_depth); ++depth) {
      if (!path.entries[depth].shared->can_branch()) continue;
      best = &path;
      best_depth = depth;
    }
  }
  return best != nullptr ? std::optional(branch_from(*best, best_depth)) : std::nullopt;
}

std::size_t Frontier::floor_for(const Path& path) const {
  if (!is_shared_) return 0;
  std::size_t floor = 0;
  bool has_spared = false;
  for (std::size_t depth = 0; depth < path.entries.size(); ++depth) {
    const std::shared_ptr<SharedNode>& shared = path.entries[depth].shared;
    const bool spares = !has_spared && shared->node.open() != Move::none;
    has_spared = has_spared || spares;
    if (spares || shared.use_count() > 1) floor = depth + 1;
  }
  return floor;
}

bool Frontier::hand_out(Exploration& lane) {
  std::optional<Path> path = continue_idle_path();
  if (!path) path = split_busy_path();
  if (!path) return false;
  path->floor = floor_for(*path);
  lane.floor = static_cast<std::uint32_t>(path->floor);
  lane.primed = true;
  lane.in_use = false;
  lane.nodes.size = 0;
  lane.branches.size = 0;
  for (const PathEntry& entry : path->entries) {
    lane.branches.append({entry.shared->branches.data(), entry.branch + 1});
    Node node = entry.shared->node;
    node.branches_end = static_cast<std::uint32_t>(lane.branches.size);
    lane.nodes.push(node);
  }
  out_[&lane] = std::move(*path);
  return true;
}

bool Frontier::take_back(const Exploration& lane) {
  Path path = std::move(out_.extract(&lane).mapped());
  if (!is_well_formed(lane, path.floor)) return false;
  const std::size_t given = path.entries.size();
  path.entries.resize(path.floor);
  std::uint32_t begin = 0;
  for (std::size_t depth = 0; const Node& node : lane.nodes.view()) {
    const std::span<const Branch> branches = lane.branches.view({begin, node.branches_end - begin});
    if (depth >= path.floor) {
      path.entries.push_back(
          {std::make_shared<SharedNode>(SharedNode{node, {branches.begin(), branches.end()}}),
           branches.size() - 1});
    } else {
      const auto& [shared, branch] = path.entries[depth];
      shared->node.wanted |= node.wanted;
      if (depth + 1 == given) {
        shared->branches[branch] = branches.back();
        shared->awaits_footprint = shared->awaits_footprint && branch + 1 != shared->branches.size();
      }
    }
    begin = node.branches_end;
    ++depth;
  }
  path.is_primed = lane.primed;
  idle_.push_back(std::move(path));
  return true;
}

bool Frontier::is_finished() const {
  const auto is_open = [](const PathEntry& entry) { return entry.shared->node.open() != Move::none; };
  return out_.empty() && std::ranges::none_of(idle_, [&](const Path& path) {
           return path.is_primed || std::ranges::any_of(path.entries, is_open);
         });
}

}  // namespace reweave::replay
