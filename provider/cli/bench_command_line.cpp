#include "provider/cli/command_lines.h"
#include "provider/cli/commands.h"
#include "provider/cli/common/inputs.h"
#include "provider/config/config_file.h"

namespace hashgrove::cli {
namespace {

Command bench_command() {
  static BenchOptions bench;
  return {
      .name = "bench",
      .summary = "Measure latency and throughput",
      .example = "hashgrove bench --set SHA2-128s --op sign --batch 1",
      .options =
          {{.name = "--set",
            .value = "SET",
            .target = &bench.sets,
            .help =
                "Parameter sets; all is the 12 of FIPS 205, and tall is one of each tall scheme",
            .commas = true},
           {.name = "--op",
            .value = "OPERATION",
            .target = &bench.operations,
            .help = "Operations",
            .commas = true,
            .choices = {"keygen", "sign", "verify"}},
           {.name = "--backend",
            .value = "NAME",
            .target = &bench.backends,
            .help = "Back ends; by default all that are present",
            .commas = true,
            .choices = {"cpu", "cuda", "service", "stock"}},
           {.name = "--batch",
            .value = "LOAD",
            .target = &bench.loads,
            .help = "1 (a blocking EVP caller), idle (the same after a rest), flood (the same "
                    "beside many SHA2-128s signatures), a size (the C API), peak (a large batch) "
                    "or async or async:THREADS (EVP jobs)",
            .commas = true},
           {.name = "--seconds",
            .value = "SECONDS",
            .target = &bench.seconds,
            .help = "Time for each figure",
            .range = {0.001, 600}},
           {.name = "--warm",
            .value = "SECONDS",
            .target = &bench.warm_seconds,
            .help = "Turn the tree cache on, and first warm it for this long",
            .range = {0, 3600}},
           {.name = "--buffer",
            .target = &bench.buffer,
            .help = "Verify batches from memory that a GPU reads in place"},
           {.name = "--key",
            .value = "FILE",
            .target = &bench.key,
            .help = "Sign with this key or reference, in the loads 1 and async"},
           json_option(bench.json)},
      .run = [] { return run_bench(bench); }};
}

Command tune_command() {
  static std::string output;
  return {.name = "tune",
          .summary = "Fit launch shapes and the CPU/GPU crossover to this machine",
          .example = "hashgrove tune",
          .options = {{.name = "--output",
                       .value = "PATH",
                       .target = &output,
                       .help = "Where to save the profile, in place of the `profile` setting"}},
          .run = [] {
            if (!output.empty()) Inputs(load_settings()).check_output(output);
            return run_tune(output);
          }};
}

}  // namespace

std::vector<Command> bench_commands() { return {bench_command(), tune_command()}; }

}  // namespace hashgrove::cli
