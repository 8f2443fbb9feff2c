#include "provider/signing/signer.h"

#include "provider/signing/runtime.h"

namespace hashgrove {
namespace {

template <class Step>
auto wiping_on_failure(std::span<uint8_t> signature, const Step& step) {
  try {
    return step();
  } catch (...) {
    wipe(signature.data(), signature.size());
    throw;
  }
}

}  // namespace

bool Signer::begin(Workspace& workspace, const Request& request, std::span<uint8_t> signature,
                   Task& task) const {
  return wiping_on_failure(signature, [&] {
    if (const size_t size = request.signature_bytes(key_); signature.size() != size)
      throw Error(Reason::buffer_too_small, "the signature has " + std::to_string(size) + " bytes");
    task.checked = request.checked || workspace.runtime().settings().fault_check;
    return start({workspace, request, request.encode(key_, Operation::sign, workspace.runtime()),
                  signature, task});
  });
}

void Signer::finish(const Task& task, std::span<uint8_t> signature) const {
  wiping_on_failure(signature, [&] {
    throw_if_failed(task);
    release();
  });
}

void Signer::sign(Workspace& workspace, const Request& request,
                  std::span<uint8_t> signature) const {
  Task task;
  Engine& engine = workspace.runtime().engine();
  if (!begin(workspace, request, signature, task)) return;
  engine.run(task);
  finish(task, signature);
}

void Signer::sign_together(Workspace& workspace, const Signings& signings) const {
  for (Signing& item : signings.items) {
    item.attempt([&] { sign(workspace, item.request, item.signature); });
    signings.on_end({&item, 1});
  }
}

void Signer::sign_alone(const Order& order) const {
  Signing item{order.request, order.signature, {}, order.message};
  sign_together(order.workspace, {{&item, 1}, [](std::span<Signing>) {}});
  if (item.failure) std::rethrow_exception(item.failure);
}

void Signer::encode(Runtime& runtime, std::span<Signing> items) const {
  for (Signing& item : items) {
    item.attempt([&] {
      if (!item.message) item.message = item.request.encode(key_, Operation::sign, runtime);
    });
  }
}

}  // namespace hashgrove
