// FIPS 205 as it is written: a function for each algorithm, under its name, and no regard for
// speed. It shares nothing with the product, and takes any shape.
#pragma once

#include <openssl/evp.h>

#include <array>
#include <cstdint>
#include <memory>
#include <vector>

namespace hashgrove::test::fips205 {

using ByteString = std::vector<uint8_t>;

// A row of table 2. The height of the hypertree is d * h_prime.
struct Parameters {
  bool shake;
  uint32_t n, d, h_prime, a, k, lg_w;
};

struct PrivateKey {
  ByteString sk_seed, sk_prf, pk_seed, pk_root;
};

// Section 4.2.
class ADRS {
 public:
  enum Type : uint8_t { WOTS_HASH, WOTS_PK, TREE, FORS_TREE, FORS_ROOTS, WOTS_PRF, FORS_PRF };

  void setLayerAddress(uint32_t layer) { store(0, 4, layer); }
  void setTreeAddress(uint64_t tree) { store(4, 12, tree); }
  void setTypeAndClear(Type type) {
    store(16, 4, type);
    store(20, 12, 0);
  }
  void setKeyPairAddress(uint32_t i) { store(20, 4, i); }
  void setChainAddress(uint32_t i) { store(24, 4, i); }
  void setTreeHeight(uint32_t i) { store(24, 4, i); }
  void setHashAddress(uint32_t i) { store(28, 4, i); }
  void setTreeIndex(uint32_t i) { store(28, 4, i); }
  uint32_t getKeyPairAddress() const;
  uint32_t getTreeIndex() const;

  ByteString whole() const { return {bytes_.begin(), bytes_.end()}; }
  ByteString compressed() const;  // section 11.2

 private:
  void store(size_t offset, size_t size, uint64_t value);

  std::array<uint8_t, 32> bytes_{};
};

uint64_t toInt(const ByteString& x);
ByteString toByte(uint64_t x, size_t n);
std::vector<uint32_t> base_2b(const ByteString& x, uint32_t b, size_t out_len);

// One key. The seeds that the standard passes to every function are members here. A verifier
// leaves sk_seed and sk_prf empty. For one thread at a time.
class SlhDsa {
 public:
  SlhDsa(const Parameters& parameters, PrivateKey key);

  const PrivateKey& key() const { return key_; }
  size_t m() const;  // the length of H_msg's output
  size_t signature_bytes() const;

  // Sets key().pk_root, and returns it.
  ByteString slh_keygen_internal();
  // `opt_rand` is PK.seed for a deterministic signature.
  ByteString slh_sign_internal(const ByteString& message, const ByteString& opt_rand) const;
  bool slh_verify_internal(const ByteString& message, const ByteString& sig) const;

  // The same from H_msg's output on. A body is a signature without its R.
  ByteString sign_digest(const ByteString& digest) const;
  bool verify_digest(const ByteString& digest, const ByteString& body) const;

  ByteString H_msg(const ByteString& r, const ByteString& message) const;
  ByteString PRF_msg(const ByteString& opt_rand, const ByteString& message) const;

  ByteString wots_pkGen(ADRS adrs) const;
  ByteString wots_sign(const ByteString& message, ADRS adrs) const;
  ByteString wots_pkFromSig(const ByteString& sig, const ByteString& message, ADRS adrs) const;
  ByteString xmss_node(uint32_t i, uint32_t z, ADRS adrs) const;
  ByteString xmss_sign(const ByteString& message, uint32_t idx, ADRS adrs) const;
  ByteString xmss_pkFromSig(uint32_t idx, const ByteString& sig, const ByteString& message,
                            ADRS adrs) const;
  ByteString ht_sign(const ByteString& message, uint64_t idx_tree, uint32_t idx_leaf) const;
  bool ht_verify(const ByteString& message, const ByteString& sig, uint64_t idx_tree,
                 uint32_t idx_leaf) const;
  ByteString fors_skGen(ADRS adrs, uint32_t idx) const;
  ByteString fors_node(uint32_t i, uint32_t z, ADRS adrs) const;
  ByteString fors_sign(const ByteString& md, ADRS adrs) const;
  ByteString fors_pkFromSig(const ByteString& sig, const ByteString& md, ADRS adrs) const;

 private:
  struct SplitDigest {
    ByteString md;
    uint64_t idx_tree;
    uint32_t idx_leaf;
    ADRS adrs;
  };
  using Function = std::shared_ptr<EVP_MD>;

  ByteString hash(const Function& function, const ByteString& input, size_t size) const;
  ByteString tweak(const Function& function, const ADRS& adrs, const ByteString& input) const;
  ByteString PRF(const ADRS& adrs) const { return tweak(narrow_, adrs, key_.sk_seed); }
  ByteString F(const ADRS& adrs, const ByteString& m1) const { return tweak(narrow_, adrs, m1); }
  ByteString H(const ADRS& adrs, const ByteString& m2) const { return tweak(wide_, adrs, m2); }
  ByteString T(const ADRS& adrs, const ByteString& ml) const { return tweak(wide_, adrs, ml); }

  ByteString chain(ByteString x, uint32_t i, uint32_t s, ADRS adrs) const;
  std::vector<uint32_t> wots_digits(const ByteString& message) const;
  ByteString climb(ByteString node, const ByteString& auth, ADRS adrs) const;
  SplitDigest split(const ByteString& digest) const;
  ByteString nodes(const ByteString& bytes, size_t first, size_t count) const;

  Parameters p_;
  PrivateKey key_;
  uint32_t w_, len1_, len2_ = 1, len_ = 0;
  Function narrow_, wide_;  // they differ for SHA2 above category 1
  std::shared_ptr<EVP_MD_CTX> context_;
};

}  // namespace hashgrove::test::fips205
