#include "provider/signing/workspace.h"

#include "provider/signing/runtime.h"

namespace hashgrove {

Workspace::Workspace(Runtime& runtime, size_t requests, TallProgress progress)
    : runtime_(runtime),
      preparer_(runtime.preparer()),
      requests_(requests),
      progress_(std::move(progress)) {}

Workspace::~Workspace() { wipe(random_.data(), random_.size()); }

Bytes Workspace::fresh(size_t size) {
  if (size > random_.size() - used_) {
    wipe(random_.data(), random_.size());
    random_ = {};
    used_ = 0;
    if (size * requests_ > for_one_.size()) for_many_.resize(size * requests_);
    random_ = {for_many_.empty() ? for_one_.data() : for_many_.data(), size * requests_};
    used_ = random_.size();
    runtime_.primitives().random(random_);
    used_ = 0;
  }
  used_ += size;
  return Bytes(random_).subspan(used_ - size, size);
}

}  // namespace hashgrove
