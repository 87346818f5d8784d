#include "engine/strategy/exhaustive/path.h"

#include <optional>

namespace reweave::engine::exhaustive {

void Path::cut_after(std::uint32_t last) const {
  search_->nodes.size = last + 1;
  search_->branches.size = search_->node_at(last).branches_end;
}

std::optional<std::uint32_t> Path::deepest_open_node() const {
  for (auto index = static_cast<std::uint32_t>(search_->nodes.size); index-- > search_->floor;) {
    if (search_->node_at(index).open() != Move::none) return index;
  }
  return std::nullopt;
}

void Path::take_next_branch() const {
  const std::optional<std::uint32_t> index = deepest_open_node();
  if (!index) return;
  cut_after(*index);
  Node& node = search_->node_at(*index);
  const Move move = node.open();
  node.started.add(move);
  search_->branches.push({.move = move});
  ++node.branches_end;
}

void Path::begin(Exploration& search) {
  search_ = &search;
  if (!std::exchange(search_->primed, false)) take_next_branch();
  given_ = static_cast<std::uint32_t>(search_->nodes.size);
  depth_ = 0;
  wake_all();
}

bool Path::is_full() const {
  return depth_ >= kMaxDepth || search_->branches.size + raw(Move::none) >= search_->branches.kCapacity;
}

Move Path::follow(std::uint64_t fingerprint) {
  return search_->node_at(depth_).fingerprint == fingerprint ? search_->branch_at(depth_++).move : Move::none;
}

void Path::extend(std::uint64_t fingerprint, Move move, const MoveSet& wanted) {
  const MoveSet started(move);
  search_->branches.push({.move = move});
  search_->nodes.push(
      {fingerprint, wanted | started, started, static_cast<std::uint32_t>(search_->branches.size)});
  ++depth_;
}

void Path::sleep_on_siblings() {
  const std::uint32_t begin = depth_ > 1 ? search_->node_at(depth_ - 2).branches_end : 0;
  for (std::uint32_t index = begin; index + 1 < search_->node_at(depth_ - 1).branches_end; ++index) {
    const Branch& sibling = search_->branches.items[index];
    sleepers_.push(&sibling);
    asleep_.add(sibling.move);
  }
}

void Path::wake_conflicting(std::span<const Touch> touches) {
  for (std::uint32_t index = sleepers_.size(); index-- > 0;) {
    if (!sleepers_[index]->footprint.conflicts_with(touches)) continue;
    asleep_.remove(sleepers_[index]->move);
    sleepers_[index] = sleepers_.back();
    sleepers_.pop();
  }
}

void Path::wake_all() {
  sleepers_.clear();
  asleep_ = {};
}

void Path::repeat_through(std::uint32_t last) const {
  cut_after(std::max(last + 1, given_) - 1);
  search_->primed = true;
}

bool Path::has_next_run() const { return search_->primed || deepest_open_node().has_value(); }

}  // namespace reweave::engine::exhaustive
