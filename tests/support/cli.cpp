#include "tests/support/cli.h"

namespace reweave::test {

CliTest::Words CliTest::cli_command(const std::string& verb, const Words& arguments) const {
  Words command = {REWEAVE_BINARY, verb, "--archive", archive()};
  command.insert(command.end(), arguments.begin(), arguments.end());
  return command;
}

Result CliTest::cli_text(const std::string& verb, const Words& arguments, Options options) const {
  if (options.directory.empty()) options.directory = folder_.path();
  return run_command(cli_command(verb, arguments), options);
}

Result CliTest::cli(const std::string& verb, const Words& arguments, Options options) const {
  Words with_json = {"--json"};
  with_json.insert(with_json.end(), arguments.begin(), arguments.end());
  return cli_text(verb, with_json, std::move(options));
}

}  // namespace reweave::test
