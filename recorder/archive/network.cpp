#include "recorder/archive/network.h"

#include <fmt/format.h>
#include <sys/vfs.h>

#include <array>
#include <cstdint>
#include <string_view>

#include "recorder/model/error.h"

namespace reweave::recorder {
namespace {

struct FileSystem {
  std::uint32_t type;  ///< As statfs(2) gives it.
  std::string_view name;
};

constexpr auto kNetworkFileSystems = std::to_array<FileSystem>({{0x00006969, "NFS"},
                                                                {0x0bd00bd0, "Lustre"},
                                                                {0x47504653, "GPFS"},
                                                                {0x19830326, "BeeGFS"},
                                                                {0x00c36400, "CephFS"},
                                                                {0xaad7aaea, "PanFS"},
                                                                {0x5346414f, "AFS"},
                                                                {0x6b414653, "AFS"},
                                                                {0xff534d42, "SMB"},
                                                                {0xfe534d42, "SMB"}});

}  // namespace

void require_local_disk(const std::filesystem::path& archive) {
  struct statfs disk{};
  std::filesystem::path folder = std::filesystem::absolute(archive);
  while (::statfs(folder.c_str(), &disk) != 0 && folder.has_relative_path()) folder = folder.parent_path();
  for (const auto& [type, name] : kNetworkFileSystems) {
    if (static_cast<std::uint32_t>(disk.f_type) != type) continue;
    throw Error(
        fmt::format("the archive {} is on {}, where shards on two machines would corrupt it: give each an "
                    "--archive on its own disk, and hand that back with `reweave pack`",
                    archive.string(), name));
  }
}

}  // namespace reweave::recorder
