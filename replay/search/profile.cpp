#include "replay/search/profile.h"

#include <algorithm>
#include <numeric>

#include "engine/protocol/event.h"
#include "engine/protocol/guidance.h"

namespace reweave::replay {
namespace {

constexpr std::size_t kMostEvents = 1 << 17;
constexpr std::size_t kMostTasks = 1 << 12;

/// The bits of an address that are the same under every layout. The heap follows the executable, threads'
/// stacks are mapped just below the libraries, and the main stack lies above them all.
std::uint64_t lasting_bits(std::span<const RawModule> modules, std::uint64_t address) {
  std::uint64_t top = 0;
  for (const RawModule& module : modules) {
    if (address >= module.begin && address < module.end) return ~std::uint64_t{0};
    top = std::max(top, module.end);
  }
  const bool is_mapped = address < top && address > std::midpoint(modules.front().end, top);
  return (is_mapped ? kStackShiftBytes : kLayoutPageBytes) - 1;
}

}  // namespace

Profile::Profile(const Lane& lane, std::span<const std::uint64_t> quiet) {
  const std::span<const RawSite> sites = lane.sites.view();
  const std::span<const RawObject> known = lane.objects.view();
  std::map<std::uint64_t, Object> objects;
  EventReader reader(lane.events.view());
  Event event;
  std::uint64_t steps = 0;
  for (std::size_t read = 0; read < kMostEvents && tasks_.size() < kMostTasks && reader.next(event); ++read) {
    if (event.kind == EventKind::spawn && raw(event.task) == tasks_.size() && event.value < tasks_.size()) {
      ProfiledTask& parent = tasks_[event.value];
      tasks_.push_back({child_name(parent.name, parent.children.add(event.has(kStartsProcess))),
                        static_cast<TaskId>(event.value)});
    }
    const bool is_listed = event.detail - std::size_t{1} < sites.size() && event.value - 1 < known.size();
    if (event.kind != EventKind::step || ++steps <= lane.setup_steps || !is_listed ||
        raw(event.task) >= tasks_.size())
      continue;
    const RawSite& site = sites[event.detail - 1];
    if (raw(site.op) >= kOpTraits.size() || !contends(site.op) ||
        std::ranges::binary_search(quiet, site.code))
      continue;
    const std::uint64_t key = walk::site_key(site.op, site.code);
    Object& object = objects[event.value];
    if (const auto [address, kind] = known[event.value - 1]; object.accesses == 0 && address != 0) {
      object.mask = lasting_bits(lane.modules.view(), address);
      object.key = walk::object_key(kind, address, object.mask);
    }
    object.written = object.written || access_of(site.op) == Access::write;
    ++object.accesses;
    ++object.counts[event.task];
    if (object.sites.size() < walk::kMaxSites) object.sites.insert(key);
    ++by_site_[key][event.task];
  }
  for (auto& [id, object] : objects) {
    if (!object.written || object.counts.size() < 2) continue;
    accesses_up_to_.push_back((shared_.empty() ? 0 : accesses_up_to_.back()) + object.accesses);
    shared_.push_back(std::move(object));
  }
}

std::vector<std::uint64_t> Profile::walk(std::uint64_t draw, bool by_code) const {
  std::vector<std::uint64_t> words(walk::kHeaderWords);
  if (shared_.empty()) return words;
  const auto drawn = std::ranges::upper_bound(accesses_up_to_, draw % accesses_up_to_.back());
  const Object& object = shared_[static_cast<std::size_t>(drawn - accesses_up_to_.begin())];

  std::vector<std::uint64_t> own(tasks_.size());
  const auto count = [&own](const Counts& counts) {
    for (const auto& [task, accesses] : counts) own[raw(task)] += accesses;
  };
  if (by_code || object.key == 0) {
    words[walk::kSiteCount] = object.sites.size();
    words.insert(words.end(), object.sites.begin(), object.sites.end());
    for (const std::uint64_t site : object.sites) count(by_site_.at(site));
  } else {
    words[walk::kObject] = object.key;
    words[walk::kAddressMask] = object.mask;
    count(object.counts);
  }
  std::vector<std::uint64_t> below(tasks_.size());
  for (std::size_t task = tasks_.size(); task-- != 0;) {
    if (own[task] + below[task] == 0) continue;
    words.insert(words.end(), {raw(tasks_[task].name), own[task], below[task]});
    if (task != 0) below[raw(tasks_[task].parent)] += own[task] + below[task];
  }
  return words;
}

}  // namespace reweave::replay
