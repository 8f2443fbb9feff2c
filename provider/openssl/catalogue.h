// The algorithms that the provider offers for one operation.
#pragma once

#include <deque>

#include "provider/openssl/operations.h"

namespace hashgrove::provider {

class Catalogue {
 public:
  static constexpr std::array kOperations = {OSSL_OP_KEYMGMT, OSSL_OP_SIGNATURE, OSSL_OP_ENCODER,
                                             OSSL_OP_DECODER};

  Catalogue(int operation, const ProviderContext& provider);

  const OSSL_ALGORITHM* algorithms() const { return algorithms_.data(); }

 private:
  bool is_lms(Algorithm algorithm) const {
    return beside_lms_ && algorithm.scheme() == Scheme::hss;
  }
  void add_encoders(Algorithm algorithm);
  void add_decoders();
  void add(Algorithm algorithm, const std::string& properties, Dispatch table);
  void add(std::string names, const std::string& properties, Dispatch table);

  Release host_;
  bool beside_lms_;
  std::deque<std::string> strings_;
  std::deque<Dispatch> tables_;
  std::vector<OSSL_ALGORITHM> algorithms_;
};

}  // namespace hashgrove::provider
