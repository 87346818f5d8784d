// A property's input, as the text of a `test_input` note and of Lane::test_input.
//
// RapidCheck's generators are pure, so a seed, a size and a path through the tree of shrinks stand for a
// value of any type. A hash of the value as it is shown tells when a generator has changed since.
#pragma once

#include <cstdint>
#include <optional>
#include <sstream>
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
  std::istringstream words{std::string(text)};
  words.imbue(std::locale::classic());
  InputPath input_path;
  std::string label;
  words >> label >> input_path.seed >> label >> input_path.size >> label >> input_path.shown_hash >> label;
  for (std::uint32_t index = 0; words >> index;) input_path.path.push_back(index);
  return to_text(input_path) == text ? std::optional(input_path) : std::nullopt;
}

}  // namespace reweave
