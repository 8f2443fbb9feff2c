// Turning what a piece of work throws into a reason.
#pragma once

#include "provider/base/error.h"

namespace hashgrove {

// Calls `reject` with a reason and its detail if `body` throws.
template <class Body, class Reject>
void attempt(const Body& body, const Reject& reject) noexcept {
  try {
    body();
  } catch (const Error& error) {
    reject(error.reason(), error.what());
  } catch (const std::bad_alloc&) {
    reject(Reason::out_of_memory, "");
  } catch (const std::length_error&) {
    reject(Reason::out_of_memory, "");
  } catch (const std::exception& error) {
    reject(Reason::system_failed, error.what());
  }
}

}  // namespace hashgrove
