// Settings, as lines of NAME=VALUE: those that are accepted must read back as they are shown.

#include <sstream>

#include "test/fuzz/fuzz.h"

namespace hashgrove::fuzz {

void run(Bytes input) {
  Settings settings;
  std::istringstream lines{std::string(as_text(input))};
  for (std::string name, value; std::getline(lines, name, '=') && std::getline(lines, value);) {
    try {
      settings.set(name, value);
    } catch (const Error& error) {
      insist(error.reason() == Reason::invalid_setting);
    }
  }
  Settings again;
  again.set_all(settings.describe());
  insist(again.describe() == settings.describe());
}

}  // namespace hashgrove::fuzz
