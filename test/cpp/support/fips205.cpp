#include "test/cpp/support/fips205.h"

#include <openssl/hmac.h>

#include <algorithm>
#include <stdexcept>

namespace hashgrove::test::fips205 {
namespace {

ByteString& operator+=(ByteString& left, const ByteString& right) {
  left.insert(left.end(), right.begin(), right.end());
  return left;
}
ByteString operator+(ByteString left, const ByteString& right) { return std::move(left += right); }

ByteString slice(const ByteString& bytes, size_t first, size_t size) {
  if (first + size > bytes.size()) throw std::out_of_range("a byte string is too short");
  return {bytes.data() + first, bytes.data() + first + size};
}

size_t bytes_for(size_t bits) { return (bits + 7) / 8; }
uint64_t mod_2b(uint64_t x, uint32_t b) { return b >= 64 ? x : x % (uint64_t{1} << b); }

// The address of another type that belongs to the same key pair.
ADRS retyped(const ADRS& adrs, ADRS::Type type) {
  ADRS other = adrs;
  other.setTypeAndClear(type);
  other.setKeyPairAddress(adrs.getKeyPairAddress());
  return other;
}

std::shared_ptr<EVP_MD> fetch(const char* name) {
  return {EVP_MD_fetch(nullptr, name, nullptr), EVP_MD_free};
}

}  // namespace

// Algorithm 2.
uint64_t toInt(const ByteString& x) {
  uint64_t total = 0;
  for (const uint8_t byte : x) total = 256 * total + byte;
  return total;
}

// Algorithm 3.
ByteString toByte(uint64_t x, size_t n) {
  ByteString s(n);
  for (size_t i = 0; i < n; ++i, x >>= 8) s[n - 1 - i] = x % 256;
  return s;
}

// Algorithm 4.
std::vector<uint32_t> base_2b(const ByteString& x, uint32_t b, size_t out_len) {
  std::vector<uint32_t> baseb;
  size_t in = 0;
  uint32_t bits = 0;
  uint64_t total = 0;
  while (baseb.size() < out_len) {
    for (; bits < b; bits += 8) total = (total << 8) + x.at(in++);
    bits -= b;
    baseb.push_back(static_cast<uint32_t>(mod_2b(total >> bits, b)));
  }
  return baseb;
}

void ADRS::store(size_t offset, size_t size, uint64_t value) {
  for (size_t i = size; i-- != 0; value >>= 8) bytes_[offset + i] = value % 256;
}
uint32_t ADRS::getKeyPairAddress() const { return toInt(slice(whole(), 20, 4)); }
uint32_t ADRS::getTreeIndex() const { return toInt(slice(whole(), 28, 4)); }

ByteString ADRS::compressed() const {
  ByteString c(22);
  c[0] = bytes_[3];
  std::copy_n(&bytes_[8], 8, &c[1]);
  std::copy_n(&bytes_[19], 13, &c[9]);
  return c;
}

SlhDsa::SlhDsa(const Parameters& parameters, PrivateKey key)
    : p_(parameters),
      key_(std::move(key)),
      w_(1U << p_.lg_w),
      len1_((8 * p_.n + p_.lg_w - 1) / p_.lg_w),
      narrow_(fetch(p_.shake ? "SHAKE256" : "SHA256")),
      wide_(p_.shake || p_.n == 16 ? narrow_ : fetch("SHA512")),
      context_(EVP_MD_CTX_new(), EVP_MD_CTX_free) {
  // Algorithm 1.
  for (uint32_t capacity = w_; capacity <= len1_ * (w_ - 1); capacity *= w_) ++len2_;
  len_ = len1_ + len2_;
}

size_t SlhDsa::m() const {
  return bytes_for(p_.k * p_.a) + bytes_for((p_.d - 1) * p_.h_prime) + bytes_for(p_.h_prime);
}

size_t SlhDsa::signature_bytes() const {
  return size_t{1 + p_.k * (1 + p_.a) + p_.d * (p_.h_prime + len_)} * p_.n;
}

ByteString SlhDsa::nodes(const ByteString& bytes, size_t first, size_t count) const {
  return slice(bytes, first * p_.n, count * p_.n);
}

// Section 11.

ByteString SlhDsa::hash(const Function& function, const ByteString& input, size_t size) const {
  ByteString out(std::max<size_t>(size, EVP_MAX_MD_SIZE));
  EVP_MD_CTX* context = context_.get();
  if (EVP_DigestInit_ex(context, function.get(), nullptr) != 1 ||
      EVP_DigestUpdate(context, input.data(), input.size()) != 1 ||
      (p_.shake ? EVP_DigestFinalXOF(context, out.data(), size)
                : EVP_DigestFinal_ex(context, out.data(), nullptr)) != 1) {
    throw std::runtime_error("libcrypto cannot hash");
  }
  out.resize(size);
  return out;
}

ByteString SlhDsa::tweak(const Function& function, const ADRS& adrs,
                         const ByteString& input) const {
  if (p_.shake) return hash(function, key_.pk_seed + adrs.whole() + input, p_.n);
  const ByteString padding(EVP_MD_get_block_size(function.get()) - p_.n);
  return hash(function, key_.pk_seed + padding + adrs.compressed() + input, p_.n);
}

ByteString SlhDsa::H_msg(const ByteString& r, const ByteString& message) const {
  const ByteString input = r + key_.pk_seed + key_.pk_root + message;
  if (p_.shake) return hash(wide_, input, m());
  const size_t size = EVP_MD_get_size(wide_.get());
  const ByteString seed = r + key_.pk_seed + hash(wide_, input, size);
  ByteString mgf1;
  for (uint32_t counter = 0; mgf1.size() < m(); ++counter)
    mgf1 += hash(wide_, seed + toByte(counter, 4), size);
  return slice(mgf1, 0, m());
}

ByteString SlhDsa::PRF_msg(const ByteString& opt_rand, const ByteString& message) const {
  const ByteString input = opt_rand + message;
  if (p_.shake) return hash(wide_, key_.sk_prf + input, p_.n);
  ByteString mac(EVP_MAX_MD_SIZE);
  HMAC(wide_.get(), key_.sk_prf.data(), static_cast<int>(p_.n), input.data(), input.size(),
       mac.data(), nullptr);
  return slice(mac, 0, p_.n);
}

// Algorithm 5.
ByteString SlhDsa::chain(ByteString x, uint32_t i, uint32_t s, ADRS adrs) const {
  for (uint32_t j = i; j < i + s; ++j) {
    adrs.setHashAddress(j);
    x = F(adrs, x);
  }
  return x;
}

// Algorithm 6.
ByteString SlhDsa::wots_pkGen(ADRS adrs) const {
  ADRS sk_adrs = retyped(adrs, ADRS::WOTS_PRF);
  ByteString tmp;
  for (uint32_t i = 0; i < len_; ++i) {
    sk_adrs.setChainAddress(i);
    adrs.setChainAddress(i);
    tmp += chain(PRF(sk_adrs), 0, w_ - 1, adrs);
  }
  return T(retyped(adrs, ADRS::WOTS_PK), tmp);
}

// Lines 1 to 7 of algorithms 7 and 8.
std::vector<uint32_t> SlhDsa::wots_digits(const ByteString& message) const {
  std::vector<uint32_t> msg = base_2b(message, p_.lg_w, len1_);
  uint32_t csum = 0;
  for (const uint32_t digit : msg) csum += w_ - 1 - digit;
  csum <<= (8 - len2_ * p_.lg_w % 8) % 8;
  for (const uint32_t digit : base_2b(toByte(csum, bytes_for(len2_ * p_.lg_w)), p_.lg_w, len2_))
    msg.push_back(digit);
  return msg;
}

// Algorithm 7.
ByteString SlhDsa::wots_sign(const ByteString& message, ADRS adrs) const {
  const std::vector<uint32_t> msg = wots_digits(message);
  ADRS sk_adrs = retyped(adrs, ADRS::WOTS_PRF);
  ByteString sig;
  for (uint32_t i = 0; i < len_; ++i) {
    sk_adrs.setChainAddress(i);
    adrs.setChainAddress(i);
    sig += chain(PRF(sk_adrs), 0, msg[i], adrs);
  }
  return sig;
}

// Algorithm 8.
ByteString SlhDsa::wots_pkFromSig(const ByteString& sig, const ByteString& message,
                                  ADRS adrs) const {
  const std::vector<uint32_t> msg = wots_digits(message);
  ByteString tmp;
  for (uint32_t i = 0; i < len_; ++i) {
    adrs.setChainAddress(i);
    tmp += chain(nodes(sig, i, 1), msg[i], w_ - 1 - msg[i], adrs);
  }
  return T(retyped(adrs, ADRS::WOTS_PK), tmp);
}

// Algorithm 9.
ByteString SlhDsa::xmss_node(uint32_t i, uint32_t z, ADRS adrs) const {
  if (z == 0) {
    adrs.setTypeAndClear(ADRS::WOTS_HASH);
    adrs.setKeyPairAddress(i);
    return wots_pkGen(adrs);
  }
  const ByteString children = xmss_node(2 * i, z - 1, adrs) + xmss_node(2 * i + 1, z - 1, adrs);
  adrs.setTypeAndClear(ADRS::TREE);
  adrs.setTreeHeight(z);
  adrs.setTreeIndex(i);
  return H(adrs, children);
}

// Algorithm 10.
ByteString SlhDsa::xmss_sign(const ByteString& message, uint32_t idx, ADRS adrs) const {
  ByteString auth;
  for (uint32_t j = 0; j < p_.h_prime; ++j) auth += xmss_node((idx >> j) ^ 1, j, adrs);
  adrs.setTypeAndClear(ADRS::WOTS_HASH);
  adrs.setKeyPairAddress(idx);
  return wots_sign(message, adrs) + auth;
}

// Lines 8 to 18 of algorithms 11 and 17. The address has the index of the leaf `node`.
ByteString SlhDsa::climb(ByteString node, const ByteString& auth, ADRS adrs) const {
  for (uint32_t j = 0; j < auth.size() / p_.n; ++j) {
    const bool is_left = adrs.getTreeIndex() % 2 == 0;
    adrs.setTreeHeight(j + 1);
    adrs.setTreeIndex(adrs.getTreeIndex() / 2);
    node = H(adrs, is_left ? node + nodes(auth, j, 1) : nodes(auth, j, 1) + node);
  }
  return node;
}

// Algorithm 11.
ByteString SlhDsa::xmss_pkFromSig(uint32_t idx, const ByteString& sig, const ByteString& message,
                                  ADRS adrs) const {
  adrs.setTypeAndClear(ADRS::WOTS_HASH);
  adrs.setKeyPairAddress(idx);
  const ByteString leaf = wots_pkFromSig(nodes(sig, 0, len_), message, adrs);
  adrs.setTypeAndClear(ADRS::TREE);
  adrs.setTreeIndex(idx);
  return climb(leaf, nodes(sig, len_, p_.h_prime), adrs);
}

// Algorithm 12.
ByteString SlhDsa::ht_sign(const ByteString& message, uint64_t idx_tree, uint32_t idx_leaf) const {
  ADRS adrs;
  ByteString sig_ht;
  ByteString root = message;
  for (uint32_t j = 0; j < p_.d; ++j) {
    adrs.setLayerAddress(j);
    adrs.setTreeAddress(idx_tree);
    const ByteString sig_tmp = xmss_sign(root, idx_leaf, adrs);
    sig_ht += sig_tmp;
    root = xmss_pkFromSig(idx_leaf, sig_tmp, root, adrs);
    idx_leaf = static_cast<uint32_t>(mod_2b(idx_tree, p_.h_prime));
    idx_tree >>= p_.h_prime;
  }
  return sig_ht;
}

// Algorithm 13.
bool SlhDsa::ht_verify(const ByteString& message, const ByteString& sig, uint64_t idx_tree,
                       uint32_t idx_leaf) const {
  ADRS adrs;
  ByteString node = message;
  for (uint32_t j = 0; j < p_.d; ++j) {
    adrs.setLayerAddress(j);
    adrs.setTreeAddress(idx_tree);
    const ByteString sig_tmp = nodes(sig, j * (p_.h_prime + len_), p_.h_prime + len_);
    node = xmss_pkFromSig(idx_leaf, sig_tmp, node, adrs);
    idx_leaf = static_cast<uint32_t>(mod_2b(idx_tree, p_.h_prime));
    idx_tree >>= p_.h_prime;
  }
  return node == key_.pk_root;
}

// Algorithm 14.
ByteString SlhDsa::fors_skGen(ADRS adrs, uint32_t idx) const {
  ADRS sk_adrs = retyped(adrs, ADRS::FORS_PRF);
  sk_adrs.setTreeIndex(idx);
  return PRF(sk_adrs);
}

// Algorithm 15.
ByteString SlhDsa::fors_node(uint32_t i, uint32_t z, ADRS adrs) const {
  adrs.setTreeHeight(z);
  adrs.setTreeIndex(i);
  if (z == 0) return F(adrs, fors_skGen(adrs, i));
  return H(adrs, fors_node(2 * i, z - 1, adrs) + fors_node(2 * i + 1, z - 1, adrs));
}

// Algorithm 16.
ByteString SlhDsa::fors_sign(const ByteString& md, ADRS adrs) const {
  const std::vector<uint32_t> indices = base_2b(md, p_.a, p_.k);
  ByteString sig_fors;
  for (uint32_t i = 0; i < p_.k; ++i) {
    sig_fors += fors_skGen(adrs, (i << p_.a) + indices[i]);
    for (uint32_t j = 0; j < p_.a; ++j)
      sig_fors += fors_node((i << (p_.a - j)) + ((indices[i] >> j) ^ 1), j, adrs);
  }
  return sig_fors;
}

// Algorithm 17.
ByteString SlhDsa::fors_pkFromSig(const ByteString& sig, const ByteString& md, ADRS adrs) const {
  const std::vector<uint32_t> indices = base_2b(md, p_.a, p_.k);
  ByteString roots;
  for (uint32_t i = 0; i < p_.k; ++i) {
    adrs.setTreeHeight(0);
    adrs.setTreeIndex((i << p_.a) + indices[i]);
    const ByteString leaf = F(adrs, nodes(sig, i * (p_.a + 1), 1));
    roots += climb(leaf, nodes(sig, i * (p_.a + 1) + 1, p_.a), adrs);
  }
  return T(retyped(adrs, ADRS::FORS_ROOTS), roots);
}

// Algorithm 18.
ByteString SlhDsa::slh_keygen_internal() {
  ADRS adrs;
  adrs.setLayerAddress(p_.d - 1);
  return key_.pk_root = xmss_node(0, p_.h_prime, adrs);
}

// Lines 6 to 13 of algorithm 19, which algorithm 20 repeats.
SlhDsa::SplitDigest SlhDsa::split(const ByteString& digest) const {
  const uint32_t tree_bits = (p_.d - 1) * p_.h_prime;
  SplitDigest parts{slice(digest, 0, bytes_for(p_.k * p_.a))};
  const ByteString tmp_idx_tree = slice(digest, parts.md.size(), bytes_for(tree_bits));
  const ByteString tmp_idx_leaf =
      slice(digest, parts.md.size() + tmp_idx_tree.size(), bytes_for(p_.h_prime));
  parts.idx_tree = mod_2b(toInt(tmp_idx_tree), tree_bits);
  parts.idx_leaf = static_cast<uint32_t>(mod_2b(toInt(tmp_idx_leaf), p_.h_prime));
  parts.adrs.setTreeAddress(parts.idx_tree);
  parts.adrs.setTypeAndClear(ADRS::FORS_TREE);
  parts.adrs.setKeyPairAddress(parts.idx_leaf);
  return parts;
}

// Algorithm 19.
ByteString SlhDsa::slh_sign_internal(const ByteString& message, const ByteString& opt_rand) const {
  const ByteString r = PRF_msg(opt_rand, message);
  return r + sign_digest(H_msg(r, message));
}

ByteString SlhDsa::sign_digest(const ByteString& digest) const {
  const auto [md, idx_tree, idx_leaf, adrs] = split(digest);
  const ByteString sig_fors = fors_sign(md, adrs);
  return sig_fors + ht_sign(fors_pkFromSig(sig_fors, md, adrs), idx_tree, idx_leaf);
}

// Algorithm 20.
bool SlhDsa::slh_verify_internal(const ByteString& message, const ByteString& sig) const {
  return sig.size() == signature_bytes() &&
         verify_digest(H_msg(nodes(sig, 0, 1), message), slice(sig, p_.n, sig.size() - p_.n));
}

bool SlhDsa::verify_digest(const ByteString& digest, const ByteString& body) const {
  const auto [md, idx_tree, idx_leaf, adrs] = split(digest);
  const ByteString sig_fors = nodes(body, 0, p_.k * (1 + p_.a));
  const ByteString sig_ht = slice(body, sig_fors.size(), body.size() - sig_fors.size());
  return ht_verify(fors_pkFromSig(sig_fors, md, adrs), sig_ht, idx_tree, idx_leaf);
}

}  // namespace hashgrove::test::fips205
