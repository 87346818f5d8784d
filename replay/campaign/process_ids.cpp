#include "replay/campaign/process_ids.h"

#include <cstdlib>

namespace reweave::replay {
namespace {

/// A job's runs may have this many tasks before their IDs meet the next job's.
constexpr std::uint64_t kIdsPerJob = 4000;

std::int32_t process_id_at(std::uint64_t offset) {
  return kFirstProcessId + static_cast<std::int32_t>(offset % (kLastProcessId - kFirstProcessId));
}

bool wants_native_children() {
  const char* value = std::getenv("REWEAVE_NATIVE_CHILDREN");  // NOLINT(concurrency-mt-unsafe)
  return value != nullptr && *value != '\0' && *value != '0';
}

}  // namespace

std::int32_t process_id_for(const Factory& factory, const Settings& settings) {
  // The other programs of a wrapper know this one by its real ID.
  if (settings.has_peers || !factory.launch().test.empty() || wants_native_children()) return 0;
  std::uint64_t hash = fold(settings.data_seed, static_cast<std::uint64_t>(settings.start_time.count()));
  for (const char letter : test_key(factory.launch())) hash = fold(hash, static_cast<std::uint64_t>(letter));
  return process_id_at(hash);
}

std::int32_t process_id_of_job(const Factory& factory, const Settings& settings, std::size_t job) {
  // A step of preparation may start a server that has to outlive it, and write down its ID.
  if (settings.process_id == 0 || factory.next_may_be_preparation()) return 0;
  return process_id_at(static_cast<std::uint64_t>(settings.process_id - kFirstProcessId) + job * kIdsPerJob);
}

}  // namespace reweave::replay
