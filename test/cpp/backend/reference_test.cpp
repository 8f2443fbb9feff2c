// The plain reference against the published answers, and the fast code against the reference.

#include <deque>

#include "cpu/core/contract/work.h"
#include "test/cpp/support/records.h"
#include "test/cpp/support/shapes.h"

namespace hashgrove::test {
namespace {

fips205::SlhDsa with_private_key(const Params& params, const Blob& private_key) {
  const auto part = [&](size_t i) {
    return Blob(&private_key[i * params.n], &private_key[i * params.n] + params.n);
  };
  return {plain_parameters(params), {part(0), part(1), part(2), part(3)}};
}

// Each suite once, in its `f` set, since the reference is slow.
TEST(Reference, GivesThePublishedAnswers) {
  std::set<std::string> seen;
  auto records = read_records(vectors_path("known-answers.jsonl"));
  std::ranges::copy(read_records(source_path("test/data/answers.jsonl")),
                    std::back_inserter(records));
  for (const nlohmann::json& record : records) {
    const Params& params = set(record["set"].get<std::string>().c_str());
    if (record["op"] != "sign" || params.tree_height > 4) continue;
    const bool pure = record["mode"] == "pure";
    if (!pure && record["mode"] != "internal") continue;
    if ((quick() && params.suite() != 0) || !seen.insert(params.name).second) continue;
    SCOPED_TRACE(params.name);
    fips205::SlhDsa reference = with_private_key(params, from_hex(record["sk"]));
    const Blob root = reference.key().pk_root;
    EXPECT_EQ(reference.slh_keygen_internal(), root);

    Blob message = from_hex(record["message"]);
    if (pure) {
      Blob prefix = from_hex(record["context"].is_null() ? "" : record["context"]);
      prefix.insert(prefix.begin(), {0, static_cast<uint8_t>(prefix.size())});
      message.insert(message.begin(), prefix.begin(), prefix.end());
    }
    const Blob entropy = from_hex(record["randomizer"].is_null() ? "" : record["randomizer"]);
    Blob signature =
        reference.slh_sign_internal(message, entropy.empty() ? reference.key().pk_seed : entropy);
    EXPECT_EQ(sha256_hex(signature), lowercase(record["signature_sha256"].get<std::string>()));
    EXPECT_TRUE(reference.slh_verify_internal(message, signature));
    signature.back() ^= 1;
    EXPECT_FALSE(reference.slh_verify_internal(message, signature));
  }
  EXPECT_EQ(seen.size(), quick() ? 1 : kSuiteCount);
}

TEST(Reference, TakesTheWidthsOfSp800230) {
  const std::pair<fips205::Parameters, std::pair<size_t, size_t>> sizes[] = {
      {{false, 16, 1, 22, 24, 6, 2}, {21, 3856}},
      {{false, 24, 1, 21, 25, 9, 3}, {32, 7752}},
      {{true, 32, 1, 21, 25, 12, 2}, {41, 14944}}};
  for (auto [parameters, expected] : sizes) {
    const fips205::SlhDsa full(parameters, {});
    EXPECT_EQ(std::pair(full.m(), full.signature_bytes()), expected);
    parameters.h_prime = parameters.a = 2;
    const Blob seed(parameters.n, 7);
    fips205::SlhDsa small(parameters, {seed, seed, seed});
    small.slh_keygen_internal();
    EXPECT_TRUE(small.slh_verify_internal({1}, small.slh_sign_internal({1}, seed)));
  }
}

// A shape at each bound, and then random ones that the reference gets through quickly.
std::vector<Params> small_shapes() {
  std::vector<Params> shapes;
  if (!quick()) {
    shapes = {{"most layers", Family::shake, 16, kMaxLayers, 1, kMinForsHeight, kMaxForsTrees},
              {"64 bits of tree", Family::sha2, 16, 17, 4, 5, 2},
              {"tallest tree", Family::sha2, 16, 2, kMaxTreeHeight, kMinForsHeight, 1},
              {"tallest FORS", Family::sha2, 24, 2, 1, kMaxForsHeight, 2},
              {"crowns", Family::shake, 16, 3, 6, 7, 5},
              {"longest digest", Family::sha2, 32, 9, 1, 11, 34}};
  }
  std::mt19937_64 random(205);
  const auto between = [&](uint32_t least, uint32_t most) {
    return least + static_cast<uint32_t>(random() % (most - least + 1));
  };
  for (uint32_t made = 0; made < (quick() ? 1 : 3) * kSuiteCount;) {
    const Params shape{"random",
                       made % 2 == 0 ? Family::sha2 : Family::shake,
                       16 + 8 * (made % 3),
                       between(2, kMaxLayers),
                       between(1, kMaxTreeHeight),
                       between(kMinForsHeight, kMaxForsHeight),
                       between(1, kMaxForsTrees)};
    if (!within_bounds(shape) || hash_count(shape, Operation::sign).chain > (quick() ? 6e3 : 6e4))
      continue;
    shapes.push_back(shape);
    ++made;
  }
  return shapes;
}

void run_on(Backend& backend, std::vector<Case>& cases, Operation operation) {
  run_cases(cases, operation, [&](Jobs jobs) { backend.submit(jobs); });
}

void expect_the_references_bytes(const std::vector<Backend*>& backends) {
  std::mt19937_64 random(1);
  for (const Params& shape : small_shapes()) {
    SCOPED_TRACE(testing::Message()
                 << "suite " << shape.suite() << ", d " << shape.layers << ", h' "
                 << shape.tree_height << ", a " << shape.fors_height << ", k " << shape.fors_trees);
    ASSERT_TRUE(within_bounds(shape));
    Case key;
    JobPreparer::keygen(key.task, shape, random_bytes(random, shape.seed_bytes()).data());
    std::ranges::copy(reference_for(shape, key.task.input).slh_keygen_internal(),
                      key.task.input.pk_root);
    std::vector<Case> expected(2, key);
    for (auto& [task, body] : expected) {
      std::ranges::copy(random_bytes(random, shape.digest_bytes()), task.input.digest);
      body = reference_body(shape, task.input);
    }
    for (Backend* backend : backends) {
      const uint64_t hits = backend->stats().cache_hits;
      std::vector<Case> cases = expected;
      for (const Operation operation :
           {Operation::keygen, Operation::sign, Operation::sign, Operation::verify}) {
        run_on(*backend, cases, operation);
        expect_same(cases, expected);
      }
      EXPECT_GT(backend->stats().cache_hits, hits);
      EXPECT_EQ(backend->stats().cache_faults, 0U);
      cases[1].body[random() % shape.body_bytes()] ^= 1;
      run_on(*backend, cases, Operation::verify);
      EXPECT_EQ(cases[1].task.status, Status::bad_signature);
    }
  }
}

TEST(Reference, AgreesWithEachInstructionSetOnSmallShapes) {
  std::deque<cpu::CpuBackend> cpus;
  std::vector<Backend*> backends;
  for (const std::string_view name : cpu::supported_isas())
    backends.push_back(
        &cpus.emplace_back(cpu::CpuOptions{*cpu::find_isa(name), 1, false, 1 << 24}));
  expect_the_references_bytes(backends);
}

TEST(Reference, AgreesWithTheGpuOnSmallShapes) {
  if (gpu_problem() != nullptr) GTEST_SKIP() << "no GPU: " << gpu_problem();
  Runtime runtime(settings_with({{"backend", "cuda"}}), nullptr);
  expect_the_references_bytes({&runtime.engine().gpu()});
}

}  // namespace
}  // namespace hashgrove::test
