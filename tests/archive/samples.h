// Recordings made up for tests, with every field in use.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "recorder/archive/archive.h"

namespace reweave::test {

/// 2024-05-01 00:00:00 UTC.
inline constexpr std::chrono::sys_seconds kSampleDate{std::chrono::seconds{1'714'521'600}};

/// Different numbers give different IDs. It is dated `number` seconds after kSampleDate.
recorder::Recording sample(std::uint32_t number, Ending ending = Ending::deadlock, std::uint32_t steps = 20);

/// sample(1), with every field that version 2 added in use too.
recorder::Recording sample_of_version_2();

/// Those numbered from `first`, each with `output_bytes` of noise for output.
std::vector<recorder::Recording> samples(std::uint32_t first, std::uint32_t count,
                                         std::size_t output_bytes = 10);

/// Bytes that do not compress.
std::string noise(std::size_t size, std::uint64_t seed);

/// Opens the archive, stores the recordings, and returns them with their IDs.
std::vector<recorder::Recording> fill(const std::filesystem::path& archive,
                                      std::vector<recorder::Recording> recordings);

std::vector<std::string> ids_in(const std::filesystem::path& archive, const recorder::Filter& filter = {});

}  // namespace reweave::test
