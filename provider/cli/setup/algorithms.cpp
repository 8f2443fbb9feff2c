// hashgrove algorithms.

#include <iomanip>
#include <iostream>
#include <nlohmann/json.hpp>

#include "provider/cli/commands.h"
#include "provider/cli/common/text.h"
#include "provider/keys/reference.h"

namespace hashgrove::cli {
namespace {

nlohmann::ordered_json row_of(const KeyKind& kind) {
  const std::optional<TallSet>& set = kind.tall_set;
  const bool is_stateful = set && set->stateful();
  const char* standard = !set ? "FIPS 205" : is_stateful ? "SP 800-208" : "SP 800-230 draft";
  const Params& params = kind.algorithm.params();
  return {{"name", kind.name()},
          {"public_key_bytes", set ? set->public_key_bytes() : params.public_key_bytes()},
          {"signature_bytes", set ? set->signature_bytes() : params.signature_bytes()},
          {"signatures", set ? nlohmann::ordered_json(set->max_signatures()) : nullptr},
          {"stateful", is_stateful},
          {"tls", !set && !kind.algorithm.prehash()},
          {"standard", standard}};
}

void print_line(const std::array<std::string, 7>& cells) {
  std::cout << std::left << std::setw(40) << cells[0] << std::right << std::setw(4) << cells[1]
            << std::setw(11) << cells[2] << std::setw(12) << cells[3] << "  " << std::left
            << std::setw(10) << cells[4] << std::setw(5) << cells[5] << cells[6] << '\n';
}

}  // namespace

int run_algorithms(bool json) {
  nlohmann::ordered_json rows;
  for (const KeyKind& kind : KeyKind::all()) rows.push_back(row_of(kind));
  if (json) {
    print_json(rows);
    return 0;
  }
  print_line({"NAME", "KEY", "SIGNATURE", "LIMIT", "STATEFUL", "TLS", "STANDARD"});
  for (const nlohmann::ordered_json& row : rows) {
    const auto yes = [&](const char* field) { return row[field] ? "yes" : "no"; };
    print_line({row["name"], row["public_key_bytes"].dump(), row["signature_bytes"].dump(),
                row["signatures"].is_null() ? "none" : row["signatures"].dump(), yes("stateful"),
                yes("tls"), row["standard"]});
  }
  std::cout
      << "\nKEY and SIGNATURE are bytes, and LIMIT is how many signatures a key may make.\n"
         "If in doubt, take SLH-DSA-SHA2-128s for files and CAs, and SLH-DSA-SHA2-128f for TLS.\n"
         "XMSS^MT, HSS with several levels, and the other sets of RFC 8391 are only verified.\n";
  return 0;
}

}  // namespace hashgrove::cli
