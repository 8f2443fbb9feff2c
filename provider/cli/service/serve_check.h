// What the service checks before it serves, and `hashgrove serve --check` without serving.
#pragma once

#include "provider/cli/service/serve.h"
#include "provider/service/admission.h"
#include "provider/signing/runtime.h"

namespace hashgrove::cli {

// These throw what is wrong.
service::Admission admission_of(const ServeOptions& options);
void check_socket_name(const std::string& name);
void check_metrics_address(const std::string& address);
void check_store(Runtime& runtime);

// Names each user whom a key allows and the service does not. Returns whether there is none.
bool report_users_left_out(Runtime& runtime, const service::Admission& admission);

}  // namespace hashgrove::cli
