// One signature in an OpenSSL async job.
#pragma once

#include <openssl/async.h>
#include <poll.h>

#include "test/cpp/support/evp_support.h"

namespace hashgrove::test {

class PausedSigning {
 public:
  PausedSigning(const Library& library, const PKey& key, uint8_t number)
      : message(1, number), signature(EVP_PKEY_get_size(key.get())) {
    EVP_DigestSignInit_ex(context_.get(), nullptr, nullptr, library.get(), nullptr, key.get(),
                          nullptr);
  }

  int step() {
    const auto body = [](void* argument) {
      PausedSigning& self = **static_cast<PausedSigning**>(argument);
      size_t size = self.signature.size();
      return EVP_DigestSign(self.context_.get(), self.signature.data(), &size, self.message.data(),
                            self.message.size());
    };
    PausedSigning* self = this;
    return ASYNC_start_job(&job_, wait.get(), &result, body, static_cast<void*>(&self),
                           sizeof(PausedSigning*));
  }

  int descriptor() const {
    int number = -1;
    size_t count = 0;
    ASYNC_WAIT_CTX_get_all_fds(wait.get(), &number, &count);
    return number;
  }

  bool readable(int milliseconds) const {
    pollfd event{descriptor(), POLLIN, 0};
    return poll(&event, 1, milliseconds) == 1;
  }

  Owned<ASYNC_WAIT_CTX, ASYNC_WAIT_CTX_free> wait{ASYNC_WAIT_CTX_new()};
  Blob message;
  Blob signature;
  int result = 0;

 private:
  DigestContext context_{EVP_MD_CTX_new()};
  ASYNC_JOB* job_ = nullptr;
};

}  // namespace hashgrove::test
