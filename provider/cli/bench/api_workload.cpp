// Workloads through the C API, and the checks that all workloads share.

#include <algorithm>

#include "provider/base/error.h"
#include "provider/cli/bench/workload.h"

namespace hashgrove::cli {
namespace {

constexpr size_t kChecksPerRun = 8;
// Verification reads every signature from its own place, but they repeat after this many.
constexpr size_t kDistinctSignatures = 64;

hashgrove_set set_of(const Params& params) { return static_cast<hashgrove_set>(set_index(params)); }

void succeed_in_api(hashgrove_result result) {
  if (result != HASHGROVE_OK) throw std::runtime_error(hashgrove_last_error());
}

EngineHandle checking_engine() {
  return open_engine(
      {{"backend", "cpu"}, {"isa", "portable"}, {"masking", "off"}, {"fault_check", "off"}});
}

class ApiWorkload final : public Workload {
 public:
  ApiWorkload(EngineHandle engine, const Params& params, Operation operation, size_t size,
              bool buffer)
      : engine_(std::move(engine)),
        params_(params),
        operation_(operation),
        size_(size),
        stride_(operation == Operation::keygen ? params.private_key_bytes()
                                               : params.signature_bytes()),
        messages_(size),
        outputs_(allocate(size * stride_, buffer)) {
    hashgrove_keygen_item key{nullptr, key_, HASHGROVE_OK};
    succeed_in_api(hashgrove_keygen(engine_.get(), set_of(params), &key, 1));
    for (size_t i = 0; i < size; ++i) {
      if (operation == Operation::keygen) {
        keys_.push_back({nullptr, output(i), HASHGROVE_OK});
      } else {
        requests_.push_back(
            {key_, message(i).data(), message(i).size(), nullptr, 0, output(i), HASHGROVE_OK});
      }
    }
    if (operation != Operation::verify) return;
    sign(std::min(size, kDistinctSignatures));
    for (size_t i = 0; i < size; ++i) {
      const Bytes text = message(i % kDistinctSignatures);
      if (i >= kDistinctSignatures)
        std::copy_n(output(i % kDistinctSignatures), stride_, output(i));
      claims_.push_back(
          {public_key(), text.data(), text.size(), nullptr, 0, output(i), stride_, HASHGROVE_OK});
    }
  }

  Timing time(Seconds duration) override {
    return time_calls(duration, size_, [this] { call(); });
  }

  void check() override {
    if (operation_ == Operation::keygen) check_key(params_, output(size_ - 1));
    for (size_t i = 0; operation_ == Operation::sign && i < size_; i += size_ / kChecksPerRun + 1) {
      check_signature(params_, public_key(), message(i), output(i));
    }
  }

  uint64_t counter(const char* name) override {
    uint64_t value = 0;
    succeed_in_api(hashgrove_counter(engine_.get(), name, &value));
    return value;
  }

 private:
  std::shared_ptr<uint8_t[]> allocate(size_t size, bool buffer) const {
    if (!buffer) return std::make_unique<uint8_t[]>(size);
    uint8_t* memory = nullptr;
    succeed_in_api(hashgrove_buffer_new(engine_.get(), size, &memory));
    return {memory, [engine = engine_](uint8_t* old) { hashgrove_buffer_free(engine.get(), old); }};
  }

  uint8_t* output(size_t index) { return outputs_.get() + index * stride_; }
  Bytes message(size_t index) const {
    return {reinterpret_cast<const uint8_t*>(&messages_[index]), sizeof messages_[0]};
  }
  const uint8_t* public_key() const { return key_ + params_.public_key_bytes(); }

  void sign(size_t count) {
    for (size_t i = 0; i < count; ++i) messages_[i][0] = next_message_++;
    succeed_in_api(hashgrove_sign(engine_.get(), set_of(params_), 0, requests_.data(), count));
  }

  void call() {
    if (operation_ == Operation::keygen) {
      succeed_in_api(hashgrove_keygen(engine_.get(), set_of(params_), keys_.data(), size_));
    } else if (operation_ == Operation::sign) {
      sign(size_);
    } else {
      succeed_in_api(hashgrove_verify(engine_.get(), set_of(params_), 0, claims_.data(), size_));
    }
  }

  EngineHandle engine_;
  const Params& params_;
  Operation operation_;
  size_t size_;
  size_t stride_;
  uint8_t key_[4 * kMaxN] = {};
  uint64_t next_message_ = 0;
  std::vector<std::array<uint64_t, 4>> messages_;
  std::shared_ptr<uint8_t[]> outputs_;
  std::vector<hashgrove_keygen_item> keys_;
  std::vector<hashgrove_sign_item> requests_;
  std::vector<hashgrove_verify_item> claims_;
};

}  // namespace

Timing Timing::from(std::vector<double> call_seconds, double operations, Seconds elapsed) {
  std::ranges::sort(call_seconds);
  const auto percentile = [&](size_t rank) {
    return 1e3 * call_seconds[call_seconds.size() * rank / 100];
  };
  return {operations / elapsed.count(), percentile(50), percentile(99)};
}

EngineHandle open_engine(const NamedValues& settings) {
  std::vector<const char*> list;
  for (const auto& [name, value] : settings) list.insert(list.end(), {name.c_str(), value.c_str()});
  list.push_back(nullptr);
  hashgrove_engine* engine = nullptr;
  succeed_in_api(hashgrove_open(list.data(), &engine));
  return {engine, hashgrove_close};
}

void check_signature(const Params& params, const uint8_t* public_key, Bytes message,
                     const uint8_t* signature) {
  hashgrove_verify_item item{public_key, message.data(), message.size(),           nullptr,
                             0,          signature,      params.signature_bytes(), HASHGROVE_OK};
  if (hashgrove_verify(checking_engine().get(), set_of(params), 0, &item, 1) != HASHGROVE_OK) {
    throw Error(Reason::fault_detected, "a signature that the benchmark made does not verify");
  }
}

void check_key(const Params& params, const uint8_t* private_key) {
  uint8_t again[4 * kMaxN];
  hashgrove_keygen_item item{private_key, again, HASHGROVE_OK};
  succeed_in_api(hashgrove_keygen(checking_engine().get(), set_of(params), &item, 1));
  if (!std::equal(again, again + params.private_key_bytes(), private_key)) {
    throw Error(Reason::fault_detected, "a key that the benchmark made has the wrong root");
  }
}

std::unique_ptr<Workload> api_workload(EngineHandle engine, const Params& params,
                                       Operation operation, size_t size, bool buffer) {
  return std::make_unique<ApiWorkload>(std::move(engine), params, operation, size, buffer);
}

}  // namespace hashgrove::cli
