// A property's input, as the text of a `test_input` note and of Lane::test_input.
//
// RapidCheck's generators are pure, so a seed, a size and a path through the tree of shrinks stand for a
// value of any type. A hash of the value as it is shown tells when a generator has changed since.
#pragma once

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace reweave {

struct InputPath {
  std::uint64_t seed = 0;
  std::uint32_t size = 0;
  std::uint64_t shown_hash = 0;  ///< 0 if it is not known. Only detailed runs show their input.
  std::vector<std::uint32_t> path;

  bool operator==(const InputPath&) const = default;
};

inline std::string to_text(const InputPath& input_path) {
  std::string text = "seed " + std::to_string(input_path.seed) + " size " + std::to_string(input_path.size) +
                     " hash " + std::to_string(input_path.shown_hash) + " shrinks";
  for (const std::uint32_t index : input_path.path) text += " " + std::to_string(index);
  return text;
}

inline std::optional<InputPath> parse_input_path(std::string_view text) {
  std::vector<std::uint64_t> numbers;
  for (std::string_view rest = text; !rest.empty();) {
    std::uint64_t number = 0;
    const auto [end, error] = std::from_chars(rest.data(), rest.data() + rest.size(), number);
    if (error == std::errc()) numbers.push_back(number);
    rest.remove_prefix(std::max<std::size_t>(end - rest.data(), 1));
  }
  if (numbers.size() < 3) return std::nullopt;
  const InputPath input_path{numbers[0], static_cast<std::uint32_t>(numbers[1]), numbers[2],
                             std::vector<std::uint32_t>(numbers.begin() + 3, numbers.end())};
  return to_text(input_path) == text ? std::optional(input_path) : std::nullopt;
}

}  // namespace reweave
