// The process IDs that a campaign's runs see. Programs name files after them, so jobs need different ones.
#pragma once

#include "replay/run/factory.h"

namespace reweave::replay {

/// Settings::process_id for a campaign. It follows from the command, the seed and the date.
std::int32_t process_id_for(const Factory& factory, const Settings& settings);

/// The same for the next batch of one of its jobs.
std::int32_t process_id_of_job(const Factory& factory, const Settings& settings, std::size_t job);

}  // namespace reweave::replay
