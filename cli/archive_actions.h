// What the archive's commands do, given their arguments as typed. Each returns the exit code.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/command.h"

namespace reweave::cli {

struct Selection {
  std::optional<std::string> test;
  std::optional<std::string> verdict;
  bool failures = false;
  std::optional<std::string> since;
  std::optional<std::string> before;
};

struct Listing {
  Selection selection;
  bool group = false;
};

struct Packing {
  Selection selection;
  std::string output;
};

struct Pruning {
  std::optional<std::string> older_than;
  std::optional<std::string> max_size;
  bool dry_run = false;
};

int list_recordings(const Invocation& invocation, const Listing& listing);
int check_archive(const Invocation& invocation);
int prune_archive(const Invocation& invocation, const Pruning& pruning);
int remove_recordings(const Invocation& invocation, const std::vector<std::string>& ids);
int pack_recordings(const Invocation& invocation, const Packing& packing);
int import_files(const Invocation& invocation, const std::vector<std::string>& files);
int merge_archives(const Invocation& invocation, const std::vector<std::string>& sources);

}  // namespace reweave::cli
