#include "report/campaign/variety.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <nlohmann/json.hpp>

#include "report/wording/words.h"

namespace reweave::report {
namespace {

std::vector<UnmodelledTraits> unmodelled_in(const CampaignResult& result) {
  constexpr std::uint32_t kOutside = trait::kHeardOutside | trait::kServedOutside | trait::kWaitedOutside;
  const std::uint32_t bits =
      result.tally.unmodelled | ((result.tally.traits & kOutside) != 0 ? bit_of(Unmodelled::outside) : 0);
  std::vector<UnmodelledTraits> met;
  for (const UnmodelledTraits& row : kUnmodelledTraits) {
    if ((bits & bit_of(row.kind)) != 0) met.push_back(row);
  }
  return met;
}

void append_words(std::vector<std::string>& list, VariationSet kinds, std::string_view remark = {}) {
  for (const VariationTraits& row : kVariationTraits) {
    if (kinds.has(row.variation)) list.push_back(fmt::format("{}{}", row.words, remark));
  }
}

}  // namespace

std::vector<std::string> variety_lines(const CampaignResult& result) {
  const VariationSet lateness = result.varied & VariationSet::of({Variation::lateness});
  std::vector<std::string> varied;
  if (result.tally.most_tasks > 1 && result.runs > 1) varied.emplace_back("the order of tasks");
  append_words(
      varied, lateness,
      result.most_lateness == Nanoseconds::max() ? "" : " of up to " + duration_text(result.most_lateness));
  append_words(varied, result.varied - lateness);

  std::vector<std::string> fixed;
  append_words(fixed, result.turned_off, " (turned off)");
  append_words(fixed, result.seen_early, " (seen by a library's constructor, or in a system file)");

  std::vector<std::string_view> unmodelled;
  for (const UnmodelledTraits& row : unmodelled_in(result)) unmodelled.push_back(row.words);

  std::vector<std::string> lines{varied.empty() ? "Nothing was varied."
                                                : fmt::format("Varied: {}.", fmt::join(varied, ", "))};
  if (!fixed.empty()) lines.push_back(fmt::format("Met and not varied: {}.", fmt::join(fixed, ", ")));
  if (!unmodelled.empty())
    lines.push_back(fmt::format("Met and not modelled: {}.", fmt::join(unmodelled, ", ")));
  return lines;
}

Json variety_json(const CampaignResult& result) {
  Json unmodelled = Json::array();
  for (const UnmodelledTraits& row : unmodelled_in(result)) unmodelled.push_back(row.name);
  return {{"varied", names_of(result.varied)},
          {"not_varied", names_of(result.turned_off | result.seen_early)},
          {"not_modelled", unmodelled}};
}

}  // namespace reweave::report
