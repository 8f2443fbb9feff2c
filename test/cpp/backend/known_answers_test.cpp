#include "test/cpp/support/records.h"

namespace hashgrove::test {
namespace {

class KnownAnswers : public OnEachBackend {
 protected:
  void check_all(const std::vector<nlohmann::json>& records) {
    Runtime runtime(settings(), nullptr);
    std::map<std::string, int> seen;
    for (const nlohmann::json& record : records) {
      const Params& params = set(record["set"].get<std::string>().c_str());
      const std::string op = record["op"];
      SCOPED_TRACE(op + " " + params.name);
      // A quick run takes one record of each kind, and of the tall sets only SHA2-128s's.
      const bool repeat = seen[op + params.name]++ != 0;
      if (quick() && op != "verify" && (repeat || (params.tree_height > 4 && params.suite() != 0)))
        continue;
      check(runtime, params, record);
    }
    EXPECT_GT(counter(runtime, GetParam() == "cuda" ? "cuda-sign" : "cpu-sign"), 0U);
  }

 private:
  static Message message_of(Runtime& runtime, const Params& params, const nlohmann::json& record,
                            const Blob& body) {
    const std::string mode = record["mode"];
    if (mode == "internal") return Message::raw(body);
    const Blob context = from_hex(record["context"].is_null() ? "" : record["context"]);
    if (mode == "pure") return Message::pure(context, body);
    const Algorithm algorithm{kSetCount + set_index(params)};
    EXPECT_EQ(mode, "prehash-" + lowercase(hash_name(algorithm.prehash_function())));
    return Message::prehashed(
        algorithm, context,
        Digest(runtime.primitives()).start(algorithm.prehash_function()).add(body));
  }

  static void check(Runtime& runtime, const Params& params, const nlohmann::json& record) {
    if (record["op"] == "keygen") {
      EXPECT_EQ(generate(runtime, params, from_hex(record["seed"])), from_hex(record["sk"]));
      return;
    }
    const Blob body = from_hex(record["message"]);
    const Message message = message_of(runtime, params, record, body);
    if (record["op"] == "verify") {
      EXPECT_EQ(
          verify(runtime, params, from_hex(record["pk"]), message, from_hex(record["signature"])),
          record["valid"]);
      return;
    }
    const Blob key = from_hex(record["sk"]);
    const Blob entropy = from_hex(record["randomizer"].is_null() ? "" : record["randomizer"]);
    const Blob signature =
        sign(runtime, params, key, message, entropy.empty() ? nullptr : entropy.data());
    EXPECT_EQ(sha256_hex(signature), lowercase(record["signature_sha256"].get<std::string>()));
    EXPECT_TRUE(
        verify(runtime, params, Bytes(key).last(params.public_key_bytes()), message, signature));
  }
};

TEST_P(KnownAnswers, OfTheProject) {
  const auto records = read_records(source_path("test/data/answers.jsonl"));
  ASSERT_EQ(records.size(), 2 * kSetCount);
  check_all(records);
}

TEST_P(KnownAnswers, OfNistAndBouncyCastle) {
  const auto records = read_records(vectors_path("known-answers.jsonl"));
  if (records.empty()) GTEST_SKIP() << vectors_path("known-answers.jsonl") << " is not there";
  check_all(records);
}

ON_EACH_BACKEND(KnownAnswers);

}  // namespace
}  // namespace hashgrove::test
