#include "provider/cli/command_lines.h"
#include "provider/cli/commands.h"

namespace hashgrove::cli {

std::vector<Command> file_commands() {
  static FileOptions files;
  const auto with_shared = [](std::vector<Option> own) {
    own.insert(
        own.end(),
        {passin_option(files.passin),
         {.name = "--context",
          .value = "TEXT",
          .target = &files.context,
          .help = "A context string of up to 255 bytes",
          .excludes = "--hex-context"},
         {.name = "--hex-context",
          .value = "HEX",
          .target = &files.hex_context,
          .help = "The context in hexadecimal"},
         {.name = "--signature",
          .value = "PATH",
          .target = &files.signature,
          .help = "The signature's file for a single FILE; - is standard output or input"},
         {.name = "--format",
          .value = "FORMAT",
          .target = &files.format,
          .help = "The signature's; lms is bare LMS, without the four bytes that HSS puts first",
          .choices = {"raw", "lms"}},
         {.name = "--digest",
          .target = &files.digest,
          .help =
              "Each FILE holds a message's digest, in bytes or hexadecimal, for a pre-hash key"},
         {.value = "FILE",
          .target = &files.files,
          .help = "The files; - is standard input",
          .operand = true,
          .required = true}});
    return own;
  };
  return {
      {.name = "sign",
       .summary = "Sign files of any size, writing FILE.sig",
       .example = "hashgrove sign --key release.ref app.tar notes.txt",
       .options = with_shared({{.name = "--key",
                                .value = "KEY",
                                .target = &files.key,
                                .help = "A private key or a reference",
                                .required = true},
                               {.name = "--deterministic",
                                .target = &files.deterministic,
                                .help = "Use no fresh randomness"}}),
       .run = [] { return run_sign(files); }},
      {.name = "verify",
       .summary = "Check each FILE against FILE.sig",
       .example = "hashgrove verify --key release.pub app.tar\n"
                  "hashgrove verify --algorithm LMS --format lms --key rom.bin firmware.bin",
       .options = with_shared({{.name = "--key",
                                .value = "KEY",
                                .target = &files.key,
                                .help = "A public key, certificate or private key",
                                .required = true},
                               {.name = "--algorithm",
                                .value = "NAME",
                                .target = &files.algorithm,
                                .help = "KEY is a raw public key of this algorithm, or of LMS",
                                .not_empty = true},
                               json_option(files.json)}),
       .run = [] { return run_verify(files); }},
  };
}

}  // namespace hashgrove::cli
