#include "test/cpp/support/support.h"

#include <filesystem>

#include "cpu/core/contract/latch.h"

namespace hashgrove::test {
namespace {

std::string environment(const char* name, const std::string& otherwise) {
  const char* value = secure_getenv(name);
  return value != nullptr ? value : otherwise;
}

void run(Runtime& runtime, Task& task) {
  runtime.engine().run(task);
  throw_if_failed(task);
}

}  // namespace

std::string sha256_hex(Bytes bytes) {
  uint8_t hash[32];
  EVP_Digest(bytes.data(), bytes.size(), hash, nullptr, EVP_sha256(), nullptr);
  char hex[65];
  OPENSSL_buf2hexstr_ex(hex, sizeof hex, nullptr, hash, sizeof hash, '\0');
  return lowercase(hex);
}

Blob random_bytes(std::mt19937_64& random, size_t size) {
  Blob bytes(size);
  for (uint8_t& byte : bytes) byte = static_cast<uint8_t>(random());
  return bytes;
}

bool quick() { return environment("HG_TEST_QUICK", "") == "1"; }
std::string source_path(const std::string& relative) { return HG_SOURCE_DIR "/" + relative; }

std::string built_path(const std::string& relative) {
  return std::filesystem::canonical("/proc/self/exe").parent_path().parent_path() / relative;
}

std::string vectors_path(const std::string& relative) {
  return environment("HG_TEST_VECTORS", source_path("../shared/vectors")) + "/" + relative;
}

const Params& set(const char* name) { return *find_set(name); }

std::vector<const Params*> sets_to_test() {
  std::vector<const Params*> sets;
  for (const Params& params : kSets) {
    if (!quick() || params.tree_height <= 4) sets.push_back(&params);
  }
  return sets;
}

Settings settings_with(const NamedValues& values) {
  Settings settings;
  settings.set_all({{"backend", "cpu"}, {"profile", "/nonexistent"}});
  settings.set_all(values);
  return settings;
}

const char* gpu_problem() {
  static const char* const kProblem = survey_gpus(Settings()).problem.text;
  return kProblem;
}

uint64_t counter(Runtime& runtime, const std::string& name) {
  const NamedCounts counts = runtime.engine().named_counters();
  return std::map<std::string, uint64_t>(counts.begin(), counts.end()).at(name);
}

bool eventually(const std::function<bool()>& condition) {
  const Clock::time_point deadline = Clock::now() + std::chrono::seconds(20);
  while (!condition()) {
    if (Clock::now() > deadline) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  return true;
}

Blob generate(Runtime& runtime, const Params& params, Bytes seed) {
  Task task;
  JobPreparer::keygen(task, params, seed.data());
  run(runtime, task);
  Blob key(seed.begin(), seed.end());
  key.insert(key.end(), task.input.pk_root, task.input.pk_root + params.n);
  return key;
}

Blob sign(Runtime& runtime, const Params& params, Bytes private_key, const Message& message,
          const uint8_t* entropy) {
  Blob signature(params.signature_bytes());
  Task task;
  runtime.preparer().sign(task, params, private_key.data(), entropy, message, signature.data());
  run(runtime, task);
  return signature;
}

bool verify(Runtime& runtime, const Params& params, Bytes public_key, const Message& message,
            Bytes signature) {
  if (signature.size() != params.signature_bytes()) return false;
  Task task;
  runtime.preparer().verify(task, params, public_key.data(), message, signature.data());
  run(runtime, task);
  return task.status == Status::ok;
}

std::vector<Case> random_cases(Runtime& reference, const Params& params, size_t count, size_t keys,
                               uint64_t seed) {
  std::mt19937_64 random(seed);
  std::vector<Case> made(keys);
  for (Case& key : made)
    JobPreparer::keygen(key.task, params, random_bytes(random, params.seed_bytes()).data());
  made = run_all(reference, std::move(made), Operation::keygen);
  std::vector<Case> cases(count);
  for (size_t i = 0; i < count; ++i) {
    cases[i].task = made[i % keys].task;
    cases[i].task.checked = false;
    std::ranges::copy(random_bytes(random, params.digest_bytes()), cases[i].task.input.digest);
  }
  return cases;
}

void run_cases(std::vector<Case>& cases, Operation operation,
               const std::function<void(Jobs)>& submit) {
  Latch latch(cases.size());
  std::vector<Job*> jobs;
  for (auto& [task, body] : cases) {
    if (operation == Operation::sign) body.assign(task.params->body_bytes(), 0xa5);
    if (operation == Operation::keygen) wipe(task.input.pk_root, kMaxN);
    task.operation = operation;
    task.body = body.data();
    task.owner = &latch;
    task.on_done = Latch::count_down_owner;
    if (!jobs.empty() && jobs.back()->params != task.params) submit(std::exchange(jobs, {}));
    jobs.push_back(&task);
  }
  submit(jobs);
  latch.wait();
}

std::vector<Case> run_all(Runtime& runtime, std::vector<Case> cases, Operation operation) {
  run_cases(cases, operation, [&](Jobs jobs) { runtime.engine().submit(jobs); });
  return cases;
}

std::vector<Case> sign_each(std::span<Runtime* const> one_for_each_thread,
                            std::vector<Case> cases) {
  std::atomic<size_t> next{0};
  std::vector<std::jthread> threads;
  for (Runtime* runtime : one_for_each_thread) {
    threads.emplace_back([&, runtime] {
      for (size_t i = next++; i < cases.size(); i = next++) {
        auto& [task, body] = cases[i];
        body.resize(task.params->body_bytes());
        task.body = body.data();
        task.operation = Operation::sign;
        runtime->engine().run(task);
      }
    });
  }
  threads.clear();
  return cases;
}

void expect_same(const std::vector<Case>& actual, const std::vector<Case>& expected) {
  ASSERT_EQ(actual.size(), expected.size());
  for (size_t i = 0; i < actual.size(); ++i) {
    const Task& task = actual[i].task;
    SCOPED_TRACE(std::string(task.params->name) + ", job " + std::to_string(i) + " of " +
                 std::to_string(actual.size()));
    ASSERT_EQ(task.status, Status::ok) << (task.reason != nullptr ? task.reason : "");
    ASSERT_TRUE(std::ranges::equal(task.input.pk_root, expected[i].task.input.pk_root));
    ASSERT_TRUE(actual[i].body == expected[i].body);
  }
}

std::vector<std::string> OnEachBackend::names() {
#ifdef __aarch64__
  return {"portable", "neon", "arm-sha2", "arm-sha3", "cuda"};
#else
  return {"portable", "avx2", "sha-ni", "avx512", "cuda"};
#endif
}

std::string OnEachBackend::label(const testing::TestParamInfo<std::string>& info) {
  std::string name = info.param;
  std::ranges::replace(name, '-', '_');
  return name;
}

void OnEachBackend::SetUp() {
  if (GetParam() != "cuda") {
    if (!cpu::find_isa(GetParam())) GTEST_SKIP() << "this processor lacks " << GetParam();
  } else if (gpu_problem() != nullptr) {
    GTEST_SKIP() << "no GPU: " << gpu_problem();
  }
}

Settings OnEachBackend::settings(const NamedValues& more) const {
  Settings settings = settings_with({{GetParam() == "cuda" ? "backend" : "isa", GetParam()}});
  settings.set_all(more);
  return settings;
}

}  // namespace hashgrove::test
