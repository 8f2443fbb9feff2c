#include "provider/keys/public_forms.h"

#include <algorithm>

#include "cpu/tall/bytes.h"
#include "provider/base/error.h"
#include "provider/keys/key_file.h"

namespace hashgrove {
namespace {

std::vector<uint8_t> after_number(uint8_t number, Bytes bare) {
  std::vector<uint8_t> whole(kHssPrefixBytes + bare.size());
  whole[kHssPrefixBytes - 1] = number;
  std::ranges::copy(bare, whole.begin() + kHssPrefixBytes);
  return whole;
}

std::string c_array(const Key& key) {
  constexpr size_t kBytesInALine = 12;
  const Bytes bytes = key.public_key();
  std::string text = "/* " + key.set_name() + " */\nconst unsigned char public_key[" +
                     std::to_string(bytes.size()) + "] = {";
  for (size_t i = 0; i < bytes.size(); ++i)
    text += (i % kBytesInALine == 0 ? "\n    0x" : " 0x") + to_hex(bytes.subspan(i, 1)) + ",";
  return text + "\n};\n";
}

// The scheme of a name such as XMSSMT-SHA2_20/2_256, whose set need not be one that signs.
std::optional<Algorithm> algorithm_of_set(const std::string& name) {
  if (name.starts_with("lms")) return Algorithm{Algorithm::kHss};
  if (name.starts_with("xmss")) return find_algorithm(name.substr(0, name.find('-')));
  return std::nullopt;
}

}  // namespace

void check_bare_lms(const Key& key) {
  const Algorithm algorithm = key.algorithm();
  const bool is_hss = algorithm.scheme() == Scheme::hss;
  if (is_hss && algorithm.tall_set(key.public_key()).layers == 1) return;
  throw Error(Reason::invalid_parameter,
              "the format lms is for an LMS key with one level, and this " +
                  (is_hss ? "has several" : "is of " + key.set_name()));
}

// No HSS key has the length of a bare one.
std::optional<Key> bare_lms_key(Bytes bytes) {
  const std::vector<uint8_t> whole = after_number(1, bytes);
  if (!set_of_public_key(Scheme::hss, whole).set) return std::nullopt;
  return Key::of_public({Algorithm::kHss}, whole);
}

std::vector<uint8_t> hss_signature(Bytes bare) { return after_number(0, bare); }

std::vector<uint8_t> public_key_as(const Key& key, PublicForm form) {
  const auto copy = [](Bytes bytes) { return std::vector(bytes.begin(), bytes.end()); };
  if (form == PublicForm::raw) return copy(key.public_key());
  if (form == PublicForm::c) return copy(bytes_of(c_array(key)));
  if (form == PublicForm::lms) {
    check_bare_lms(key);
    return copy(key.public_key().subspan(kHssPrefixBytes));
  }
  const bool legacy = form == PublicForm::legacy;
  if (legacy && key.algorithm().scheme() == Scheme::slh_dsa)
    throw Error(Reason::invalid_parameter, "only an XMSS or LMS key has a legacy format");
  return copy(write_key_file(
      key, {.part = KeyPart::public_key, .pem = form != PublicForm::der, .legacy = legacy}));
}

Key raw_key(std::string_view name, KeyPart part, Bytes bytes) {
  const std::string wanted = lowercase(name);
  const std::optional<Algorithm> general = find_algorithm(name);
  const std::optional<Algorithm> of_set = general ? std::nullopt : algorithm_of_set(wanted);
  const Algorithm algorithm = general  ? *general
                              : of_set ? *of_set
                                       : KeyKind::named(name).algorithm;
  if (part == KeyPart::private_key) return Key::of_private(algorithm, bytes);
  const std::optional<Key> bare =
      of_set && algorithm.scheme() == Scheme::hss ? bare_lms_key(bytes) : std::nullopt;
  const Key key = bare ? *bare : Key::of_public(algorithm, bytes);
  if (of_set && wanted != "lms" && wanted != lowercase(key.set_name())) {
    throw Error(Reason::invalid_key,
                "it is of another set than " + std::string(name) + ": " + key.set_name());
  }
  return key;
}

Key raw_stateful_key(Bytes bytes) {
  const bool is_xmss = set_of_public_key(Scheme::xmss, bytes).set.has_value();
  return raw_key(is_xmss ? "XMSS" : "LMS", KeyPart::public_key, bytes);
}

}  // namespace hashgrove
