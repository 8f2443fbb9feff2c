#include "provider/cli/command_lines.h"
#include "provider/cli/key/key_commands.h"

namespace hashgrove::cli {

std::vector<Command> key_commands() {
  static KeyOptions keys;
  const Option allow{.name = "--allow",
                     .value = "USER",
                     .target = &keys.users,
                     .help = "A user who may sign, besides the store's owner and root",
                     .commas = true};
  const Option out{.name = "--out",
                   .value = "FILE",
                   .target = &keys.out,
                   .help = "Where to write the reference; - is standard output",
                   .required = true};
  const Option key{
      .name = "--key",
      .value = "KEY",
      .target = &keys.key,
      .help = "A file with its reference, public key or certificate, or the start of its ID",
      .operand = true,
      .required = true,
      .not_empty = true};
  Option optional_key = key;
  optional_key.required = false;
  const Option users{.name = "--user",
                     .value = "USER",
                     .target = &keys.users,
                     .help = "Names or numbers",
                     .operand = true,
                     .required = true,
                     .commas = true};

  std::vector<Command> subcommands = {
      {.name = "new",
       .summary = "Make a key in the store",
       .options = {{.name = "--algorithm",
                    .value = "NAME",
                    .target = &keys.algorithm,
                    .help = "Such as SLH-DSA-SHA2-128f, SLH-DSA-SHA2-128-24, XMSS-SHA2_20_256 or "
                            "LMS_SHA256_M24_H20/LMOTS_SHA256_N24_W4",
                    .required = true},
                   allow,
                   out},
       .run = [] { return run_key_new(keys); }},
      {.name = "import",
       .summary = "Copy a private key into the store",
       .options = {{.name = "--key",
                    .value = "FILE",
                    .target = &keys.key,
                    .help = "A private key",
                    .required = true},
                   passin_option(keys.passin),
                   allow,
                   out},
       .run = [] { return run_key_import(keys); }},
      {.name = "list",
       .summary = "Show the keys, their users and their counts",
       .options = {json_option(keys.json)},
       .run = [] { return run_key_list(keys); }},
      {.name = "allow",
       .summary = "Let users sign with a key",
       .options = {key, users},
       .run = [] { return run_key_allow(keys); }},
      {.name = "deny",
       .summary = "Stop users signing with a key",
       .options = {key, users},
       .run = [] { return run_key_deny(keys); }},
      {.name = "reference",
       .summary = "Write a key's reference again",
       .options = {key,
                   {.name = "--out",
                    .value = "FILE",
                    .target = &keys.out,
                    .help = "A file, in place of standard output"}},
       .run = [] { return run_key_reference(keys); }},
      {.name = "adopt",
       .summary = "Let stateful keys sign in a copied or restored store",
       .options = {optional_key,
                   {.name = "--skip",
                    .value = "N",
                    .target = &keys.skip,
                    .help = "At least the signatures made since the copy was taken. Without a KEY, "
                            "it is for each key that waits"},
                   {.name = "--count",
                    .value = "N",
                    .target = &keys.count,
                    .help = "For a key whose count is lost: at least all the signatures that it "
                            "has ever made"}},
       .run = [] { return run_key_adopt(keys); }},
      {.name = "delete",
       .summary = "Destroy a key",
       .options = {key},
       .run = [] { return run_key_delete(keys); }},
  };
  return {{.name = "key",
           .summary = "Manage held keys, which sign without being read",
           .subcommands = std::move(subcommands)}};
}

}  // namespace hashgrove::cli
