// The plain reference against the published answers, and the fast code against the reference.

#include "cpu/core/contract/latch.h"
#include "test/cpp/support/fips205.h"
#include "test/cpp/support/records.h"

namespace hashgrove::test {
namespace {

fips205::Parameters plain(const Params& params) {
  return {params.family == Family::shake,
          params.n,
          params.layers,
          params.tree_height,
          params.fors_height,
          params.fors_trees,
          4};
}

fips205::SlhDsa reference_for(const Params& params, const Blob& private_key) {
  const auto part = [&](size_t i) {
    return Blob(&private_key[i * params.n], &private_key[i * params.n] + params.n);
  };
  return {plain(params), {part(0), part(1), part(2), part(3)}};
}

// Each suite once, in its `f` set, since the reference is slow.
TEST(Reference, GivesThePublishedAnswers) {
  std::set<std::string> seen;
  auto records = read_records(vectors_path("known-answers.jsonl"));
  std::ranges::copy(read_records(source_path("test/answers.jsonl")), std::back_inserter(records));
  for (const nlohmann::json& record : records) {
    const Params& params = set(record["set"].get<std::string>().c_str());
    if (record["op"] != "sign" || params.tree_height > 4) continue;
    const bool pure = record["mode"] == "pure";
    if (!pure && record["mode"] != "internal") continue;
    if ((quick() && params.suite() != 0) || !seen.insert(params.name).second) continue;
    SCOPED_TRACE(params.name);
    fips205::SlhDsa reference = reference_for(params, from_hex(record["sk"]));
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

}  // namespace
}  // namespace hashgrove::test
