#include "provider/openssl/catalogue.h"

#include "provider/openssl/bare_lms.h"

namespace hashgrove::provider {

Catalogue::Catalogue(int operation, const ProviderContext& provider)
    : host_(provider.host()), beside_lms_(host_has_lms(provider)) {
  for (Algorithm algorithm{0}; algorithm.index < Algorithm::kCount; ++algorithm.index) {
    const auto offer = [&](const Dispatch& table) {
      add(algorithm, "", is_lms(algorithm) ? with_bare_lms(operation, table) : table);
    };
    if (operation == OSSL_OP_KEYMGMT) offer(keymgmt_dispatch(algorithm));
    if (operation == OSSL_OP_SIGNATURE) offer(signature_dispatch(algorithm, host_));
    if (operation == OSSL_OP_ENCODER) add_encoders(algorithm);
  }
  if (operation == OSSL_OP_DECODER) add_decoders();
  algorithms_.push_back({});
}

// For a caller that names no structure, OpenSSL takes the last encoder that fits.
void Catalogue::add_encoders(Algorithm algorithm) {
  add(algorithm, ",output=text", encoder_dispatch(algorithm, Structure::text, false));
  for (const auto& [structure, name] :
       {std::pair(Structure::encrypted_private_key, "EncryptedPrivateKeyInfo"),
        std::pair(Structure::private_key, "PrivateKeyInfo"),
        std::pair(Structure::public_key, "SubjectPublicKeyInfo")}) {
    const std::string suffix = std::string(",structure=") + name;
    add(algorithm, ",output=der" + suffix, encoder_dispatch(algorithm, structure, false));
    add(algorithm, ",output=pem" + suffix, encoder_dispatch(algorithm, structure, true));
  }
}

// OpenSSL 3.0 makes a chain of decoders anew for each certificate, at a cost of the chain's length
// times the number of all decoders. The screens give no output, so there they keep out of those
// chains by claiming to give PVK: OpenSSL asks for that format wherever it looks for a private key,
// and never for a certificate's key.
void Catalogue::add_decoders() {
  for (Algorithm algorithm{0}; algorithm.index < Algorithm::kCount; ++algorithm.index) {
    add(algorithm, ",input=der,structure=SubjectPublicKeyInfo",
        decoder_dispatch(algorithm, Structure::public_key));
    if (algorithm.scheme() == Scheme::xmss_mt) continue;  // it only verifies
    add(algorithm, ",input=der,structure=PrivateKeyInfo",
        decoder_dispatch(algorithm, Structure::private_key));
  }
  const char* screened = host_ >= Release(3, 2) ? "DER" : "PVK";
  add(screened, ",input=der", screening_dispatch(false));
  add(screened, ",input=pem", screening_dispatch(true));
}

void Catalogue::add(Algorithm algorithm, const std::string& properties, Dispatch table) {
  std::string first = algorithm.name();
  std::string second = algorithm.asn1_name();
  // CMS looks the first name up as an object. From 4.0 OpenSSL has this one, without our name.
  if (algorithm.scheme() == Scheme::hss && host_ >= Release(4, 0)) first.swap(second);
  // OpenSSL's decoders say only LMS. If ours did not, it would take the two for different
  // algorithms, and then reject its own key management, which has the names of both.
  std::string aliases = is_lms(algorithm) ? ":LMS" : "";
  if (const Algorithm::OlderOid* older = algorithm.older_oid())
    aliases = std::string(":") + older->name + ":" + older->dotted;
  add(first + ":" + second + ":" + algorithm.dotted_oid() + aliases, properties, std::move(table));
}

void Catalogue::add(std::string names, const std::string& properties, Dispatch table) {
  table.push_back({});
  // A program's own query on `provider`, such as stunnel's, displaces the configuration's. The
  // second property lets that go on preferring us.
  const std::string all = "provider=hashgrove,hashgrove.preferred=yes" + properties;
  algorithms_.push_back({strings_.emplace_back(std::move(names)).c_str(),
                         strings_.emplace_back(all).c_str(),
                         tables_.emplace_back(std::move(table)).data(), "Hashgrove"});
}

}  // namespace hashgrove::provider
