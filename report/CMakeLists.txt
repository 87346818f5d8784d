find_package(nlohmann_json REQUIRED)

reweave_component(reweave_report reweave_recorder nlohmann_json::nlohmann_json)
