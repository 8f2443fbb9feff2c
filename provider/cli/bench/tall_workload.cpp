// Tall keys through EVP, in a key store of their own. Times include the store's writes and syncs.

#include <openssl/core_names.h>

#include <filesystem>
#include <numeric>

#include "provider/base/algorithm.h"
#include "provider/base/error.h"
#include "provider/cli/bench/workload.h"
#include "provider/cli/common/private_library.h"

namespace hashgrove::cli {
namespace {

// It starts the back end, so that no figure includes that.
constexpr TallSet kSmallSet{Scheme::hss, Family::sha2, 24, 5, 2};

class TemporaryStore {
 public:
  TemporaryStore() : folder_(std::filesystem::temp_directory_path() / "hashgrove-bench-XXXXXX") {
    if (mkdtemp(folder_.data()) == nullptr) throw_system_error("making " + folder_);
  }
  TemporaryStore(const TemporaryStore&) = delete;
  TemporaryStore& operator=(const TemporaryStore&) = delete;
  ~TemporaryStore() {
    std::error_code ignored;
    std::filesystem::remove_all(folder_, ignored);
  }

  bool export_with(NamedValues settings) const {
    settings.emplace_back("keys", folder_ + "/keys");
    settings.emplace_back("service", "");
    return export_settings(&settings);
  }

 private:
  std::string folder_;
};

class EvpTallWorkload final : public TallWorkload {
 public:
  EvpTallWorkload(const NamedValues& settings, const TallSet& set)
      : library_(store_.export_with(settings)), set_(set), signature_(set.signature_bytes()) {
    generate(kSmallSet);
  }

  Timing time(Operation operation, Seconds duration) override {
    if (operation == Operation::keygen) {
      return time_calls(duration, 1, [this] { make_key(); });
    }
    if (!key_) make_key();
    if (operation == Operation::verify) {
      if (signatures_ == 0) sign();
      return time_calls(duration, 1, [this] { verify(); });
    }
    // Time runs out for most sets, and indices for the smallest, whose next key is not timed.
    std::vector<double> times;
    const Clock::time_point end = Clock::now() + std::chrono::ceil<Clock::duration>(duration);
    do {
      if (signatures_ == set_.max_signatures()) make_key();
      const Clock::time_point start = Clock::now();
      sign();
      times.push_back(Seconds(Clock::now() - start).count());
    } while (Clock::now() < end);
    verify();
    const Seconds total(std::accumulate(times.begin(), times.end(), 0.0));
    return Timing::from(times, static_cast<double>(times.size()), total);
  }

 private:
  PKey generate(const TallSet& set) const {
    const Owned<EVP_PKEY_CTX, EVP_PKEY_CTX_free> context(
        EVP_PKEY_CTX_new_from_name(library_.get(), Algorithm::of(set).name().c_str(), nullptr));
    succeed(context ? EVP_PKEY_keygen_init(context.get()) : 0);
    if (set.stateful()) succeed(EVP_PKEY_CTX_ctrl_str(context.get(), "set", set.name().c_str()));
    EVP_PKEY* key = nullptr;
    succeed(EVP_PKEY_generate(context.get(), &key));
    return PKey(key);
  }

  void make_key() {
    key_ = generate(set_);
    signatures_ = 0;
  }

  DigestContext start(decltype(EVP_DigestSignInit_ex)& initialize) const {
    DigestContext context(EVP_MD_CTX_new());
    succeed(
        initialize(context.get(), nullptr, nullptr, library_.get(), nullptr, key_.get(), nullptr));
    return context;
  }

  // The message is the signature's number.
  const uint8_t* message() const { return reinterpret_cast<const uint8_t*>(&signatures_); }

  void sign() {
    ++signatures_;
    size_t size = signature_.size();
    succeed(EVP_DigestSign(start(EVP_DigestSignInit_ex).get(), signature_.data(), &size, message(),
                           sizeof signatures_));
  }

  void verify() const {
    succeed(EVP_DigestVerify(start(EVP_DigestVerifyInit_ex).get(), signature_.data(),
                             signature_.size(), message(), sizeof signatures_));
  }

  const TemporaryStore store_;
  const PrivateLibrary library_;
  const TallSet set_;
  PKey key_;
  uint64_t signatures_ = 0;
  std::vector<uint8_t> signature_;
};

}  // namespace

std::unique_ptr<TallWorkload> tall_workload(const NamedValues& settings, const TallSet& set) {
  return std::make_unique<EvpTallWorkload>(settings, set);
}

}  // namespace hashgrove::cli
