#include "replay/run/processes.h"

#include <fmt/format.h>

#include <algorithm>
#include <csignal>
#include <fstream>

#include "engine/protocol/offer.h"

namespace reweave::replay {
namespace {

std::vector<std::string> items_in(pid_t process, std::string_view file, char separator) {
  std::vector<std::string> items;
  std::ifstream in(fmt::format("/proc/{}/{}", process, file));
  for (std::string item; std::getline(in, item, separator);) items.push_back(item);
  return items;
}

/// Such as "S (sleeping)" for "State".
std::string status_of(pid_t process, const std::string& key) {
  for (const std::string& line : items_in(process, "status", '\n')) {
    if (line.starts_with(key + ":\t")) return line.substr(key.size() + 2);
  }
  return "0";
}

pid_t parent_of(pid_t process) { return std::stoi(status_of(process, "PPid")); }

}  // namespace

std::vector<pid_t> children_of(pid_t process) {
  std::vector<pid_t> children;
  for (const std::string& child : items_in(process, fmt::format("task/{}/children", process), ' ')) {
    if (!status_of(std::stoi(child), "State").starts_with('Z')) children.push_back(std::stoi(child));
  }
  return children;
}

bool descends_from(pid_t process, pid_t ancestor) {
  while (process > 1 && process != ancestor) process = parent_of(process);
  return process == ancestor;
}

bool is_in_background(pid_t process) {
  constexpr std::uint64_t kBoth = (1U << (SIGINT - 1)) | (1U << (SIGQUIT - 1));
  if ((std::stoull(status_of(process, "SigIgn"), nullptr, 16) & kBoth) == kBoth) return true;
  const std::string mark = fmt::format("{}={}", kCommandVariable, raw(Position::background));
  return std::ranges::any_of(environment_of(process),
                             [&](const std::string& entry) { return entry.starts_with(mark); });
}

std::vector<std::string> arguments_of(pid_t process) { return items_in(process, "cmdline", '\0'); }

std::vector<std::string> environment_of(pid_t process) { return items_in(process, "environ", '\0'); }

}  // namespace reweave::replay
