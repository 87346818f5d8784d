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

struct Recipe {
  std::uint64_t seed = 0;
  std::uint32_t size = 0;
  std::uint64_t shown_hash = 0;  ///< 0 if it is not known. Only detailed runs show their input.
  std::vector<std::uint32_t> path;

  bool operator==(const Recipe&) const = default;
};

inline std::string to_text(const Recipe& recipe) {
  std::string text = "seed " + std::to_string(recipe.seed) + " size " + std::to_string(recipe.size) +
                     " hash " + std::to_string(recipe.shown_hash) + " shrinks";
  for (const std::uint32_t index : recipe.path) text += " " + std::to_string(index);
  return text;
}

inline std::optional<Recipe> parse_recipe(std::string_view text) {
  std::istringstream words{std::string(text)};
  words.imbue(std::locale::classic());
  Recipe recipe;
  std::string label;
  words >> label >> recipe.seed >> label >> recipe.size >> label >> recipe.shown_hash >> label;
  for (std::uint32_t index = 0; words >> index;) recipe.path.push_back(index);
  return to_text(recipe) == text ? std::optional(recipe) : std::nullopt;
}

}  // namespace reweave
