// Verification: a signature, key and message made from the input never verify.

#include "test/fuzz/fuzz.h"

namespace hashgrove::fuzz {

void run(Bytes input) {
  static Runtime runtime(one_cpu_thread(), nullptr);
  if (input.empty()) return;
  const Params& params = kSets[input[0] % kSetCount];
  const auto repeated = [&](size_t size) {
    std::vector<uint8_t> bytes(size);
    for (size_t i = 0; i < size; ++i) bytes[i] = input[i % input.size()];
    return bytes;
  };
  const std::vector<uint8_t> key = repeated(params.public_key_bytes());
  const std::vector<uint8_t> signature = repeated(params.signature_bytes());
  Task task;
  runtime.preparer().verify(task, params, key.data(), Message::pure(repeated(input.back()), input),
                            signature.data());
  runtime.engine().run(task);
  insist(task.status == Status::bad_signature);
}

}  // namespace hashgrove::fuzz
