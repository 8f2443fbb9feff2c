#include "provider/cli/command_lines.h"
#include "provider/cli/key/key_commands.h"
#include "provider/keys/public_forms.h"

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
  const Option optional_out{.name = "--out",
                            .value = "FILE",
                            .target = &keys.out,
                            .help = "A file, in place of standard output"};
  const Option key{
      .name = "--key",
      .value = "KEY",
      .target = &keys.key,
      .help = "Its label, the start of its ID, or a file with its reference or public key",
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
  Option optional_users = users;
  optional_users.required = false;
  const Option allow_tls{.name = "--allow-tls",
                         .value = "USER",
                         .target = &keys.tls_users,
                         .help = "A user who gets only the signatures of TLS 1.3 handshakes",
                         .commas = true};
  const Option label{.name = "--label",
                     .value = "NAME",
                     .target = &keys.label,
                     .help = "What to call the key; by default the name of --out"};
  const Option passout{.name = "--passout",
                       .value = "SOURCE",
                       .target = &keys.passout,
                       .help = "The file's passphrase, from a source as for --passin",
                       .alias = "-passout",
                       .not_empty = true};
  Option instead_of_the_store = passout;
  instead_of_the_store.help =
      "Write the key itself to --out under this passphrase, and store no secret";
  instead_of_the_store.excludes = "--allow";
  Option required_passout = passout;
  required_passout.required = true;

  std::vector<Command> subcommands = {
      {.name = "new",
       .summary = "Make a key in the store",
       .example = "hashgrove key new --algorithm SLH-DSA-SHA2-128s --out release.ref",
       .options = {{.name = "--algorithm",
                    .value = "NAME",
                    .target = &keys.algorithm,
                    .help = "Such as SLH-DSA-SHA2-128f, SLH-DSA-SHA2-128-24, XMSS-SHA2_20_256 or "
                            "LMS_SHA256_M24_H20/LMOTS_SHA256_N24_W4",
                    .required = true},
                   label,
                   allow,
                   allow_tls,
                   instead_of_the_store,
                   out},
       .run = [] { return run_key_new(keys); }},
      {.name = "import",
       .summary = "Copy a private key into the store",
       .example = "hashgrove key import --key old.prv --public old.pub --out firmware.ref",
       .options = {{.name = "--key",
                    .value = "FILE",
                    .target = &keys.key,
                    .help = "A private key, which may be an LMS or XMSS key of hash-sigs, wolfSSL, "
                            "pyhsslms, Bouncy Castle or Botan",
                    .required = true},
                   {.name = "--public",
                    .value = "FILE",
                    .target = &keys.public_key,
                    .help = "The public key that it must have; by default NAME.pub beside NAME.prv",
                    .not_empty = true},
                   {.name = "--prehash",
                    .target = &keys.prehash,
                    .help = "Hold an SLH-DSA key for pre-hash signing"},
                   passin_option(keys.passin),
                   {.name = "--unencrypted",
                    .target = &keys.unencrypted,
                    .help = "Let a store that is not sealed keep an encrypted key in the clear"},
                   label,
                   allow,
                   allow_tls,
                   out},
       .run = [] { return run_key_import(keys); }},
      {.name = "export",
       .summary = "Write a key to an encrypted file, with indices that this store gives up",
       .example = "hashgrove key export firmware --take 200 --passout file:pass --out site2.pem",
       .options = {key,
                   {.name = "--take",
                    .value = "N",
                    .target = &keys.take,
                    .help = "How many of a tall key's signatures go; by default all"},
                   required_passout,
                   {.name = "--out",
                    .value = "FILE",
                    .target = &keys.out,
                    .help = "A new file; - is standard output",
                    .required = true}},
       .run = [] { return run_key_export(keys); }},
      {.name = "list",
       .summary = "Show the keys, their users and their counts",
       .example = "hashgrove key list",
       .options = {json_option(keys.json)},
       .run = [] { return run_key_list(keys); }},
      {.name = "show",
       .summary = "Show all that is public of one key",
       .example = "hashgrove key show release",
       .options = {key, json_option(keys.json)},
       .run = [] { return run_key_show(keys); }},
      {.name = "public",
       .summary = "Write a key's public half, for a verifier or a boot loader",
       .example = "hashgrove key public release --out release.pub\n"
                  "hashgrove key public firmware --format lms --out rom.bin",
       .options = {key,
                   {.name = "--format",
                    .value = "FORMAT",
                    .target = &keys.format,
                    .help = "By default pem; lms is bare LMS, c is an array of the raw bytes, and "
                            "legacy is PEM as Botan reads XMSS",
                    .choices = {std::begin(kPublicFormNames), std::end(kPublicFormNames)}},
                   passin_option(keys.passin),
                   optional_out},
       .run = [] { return run_key_public(keys); }},
      {.name = "allow",
       .summary = "Let users sign with a key",
       .example = "hashgrove key allow release --allow-tls www-data",
       .options = {key, optional_users, allow_tls},
       .run = [] { return run_key_allow(keys); }},
      {.name = "deny",
       .summary = "Stop users signing with a key",
       .example = "hashgrove key deny release www-data",
       .options = {key, users},
       .run = [] { return run_key_deny(keys); }},
      {.name = "reference",
       .summary = "Write a key's reference again",
       .example = "hashgrove key reference release --out release.ref",
       .options = {key, optional_out},
       .run = [] { return run_key_reference(keys); }},
      {.name = "adopt",
       .summary = "Let stateful keys sign in a copied or restored store",
       .example = "hashgrove key adopt firmware --after firmware.bin.sig",
       .options = {optional_key,
                   {.name = "--skip",
                    .value = "N",
                    .target = &keys.skip,
                    .help = "Indices to pass over, from the highest record that survives. Without "
                            "a KEY, it is for each key that waits"},
                   {.name = "--count",
                    .value = "N",
                    .target = &keys.count,
                    .help = "A number above each index that this copy has ever used"},
                   {.name = "--after",
                    .value = "SIGNATURE",
                    .target = &keys.after,
                    .help = "The file of this copy's newest signature",
                    .not_empty = true,
                    .excludes = "--count"},
                   {.name = "--end",
                    .value = "N",
                    .target = &keys.end,
                    .help = "The lowest index that was exported since the backup was taken"},
                   passin_option(keys.passin),
                   {.name = "--force",
                    .target = &keys.force,
                    .help = "Even if that spends the key, skips on one that is ready, or undoes "
                            "its deletion"}},
       .run = [] { return run_key_adopt(keys); }},
      {.name = "delete",
       .summary = "Destroy a key",
       .example = "hashgrove key delete release",
       .options = {key, {.name = "--force", .target = &keys.force, .help = "Do not ask"}},
       .run = [] { return run_key_delete(keys); }},
      {.name = "seal",
       .summary = "Encrypt the store's secrets under the setting `store_key`",
       .example = "HASHGROVE_STORE_KEY=store.key hashgrove key seal",
       .run = run_key_seal},
  };
  return {{.name = "key",
           .summary = "Manage held keys, which sign without being read",
           .example = "hashgrove key new --algorithm SLH-DSA-SHA2-128s --out release.ref\n"
                      "hashgrove key list",
           .subcommands = std::move(subcommands)}};
}

}  // namespace hashgrove::cli
