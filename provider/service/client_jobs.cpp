#include "provider/service/client_jobs.h"

#include <poll.h>

#include "cpu/core/contract/work.h"

namespace hashgrove::service {
namespace {

using namespace protocol;

// Past these a client's requests wait or are left unread, which holds it back and nobody else.
constexpr size_t kMaxWaitingBytes = 4 << 20;
constexpr size_t kMaxStartedBytes = 11 << 20;
constexpr size_t kMaxBytesPerClient = 15 << 20;

// A client with more jobs open is no blocking caller.
constexpr size_t kMostPromptJobs = 2;

// Enough of one user's prompt jobs to keep the back end busy, and so few that another's hardly
// waits.
size_t prompt_jobs_for(const Params& params, Operation operation, size_t window) {
  constexpr double kGpuWorkAhead = 1e8;
  const auto on_a_gpu = static_cast<size_t>(kGpuWorkAhead / job_cost(params, operation));
  return std::min(window / 2, std::max<size_t>(on_a_gpu, 128));
}

}  // namespace

ClientJobs::ClientJobs(SharedState& shared, const Client& client, Outbox& outbox,
                       MemoryAccount& started)
    : shared_(shared), client_(client), outbox_(outbox), started_memory_(started) {}

ClientJobs::~ClientJobs() {
  client_.share.prompt_jobs -= std::ranges::count_if(running_, &ClientJob::is_ahead);
  size_t left = running_.size() - gathered_.size();
  if (left == 0) return;
  shared_.running_jobs -= left;
  for (ClientJob& job : running_) job.withdrawn = true;
  shared_.engine.drop_cancelled();
  while ((left -= mailbox_.take_all().size()) != 0) {
    pollfd event{mailbox_.descriptor(), POLLIN, 0};
    if (mailbox_.await()) poll(&event, 1, -1);
    mailbox_.clear();
  }
}

bool ClientJobs::is_prompt(const ClientJob& job) const {
  return (job.request.flags & kHandshake) != 0 || count() <= kMostPromptJobs;
}

bool ClientJobs::may_add() const {
  const size_t own = waiting_memory_.bytes + started_memory_.bytes;
  return own == 0 || (count() < kMaxOpenRequests && waiting_memory_.bytes < kMaxWaitingBytes &&
                      own < kMaxBytesPerClient && shared_.has_memory(client_));
}

void ClientJobs::add(const JobRequest& request, Bytes body) {
  ClientJob& job = add(request.header, body);
  const Params& params = *job.params;
  job.operation = static_cast<Operation>(request.header.kind);
  job.checked = job.checked || request.header.replica != 0;
  // The back ends count on zeros past each field's length.
  std::copy_n(request.input + offsetof(JobInput, sk_seed), params.n, job.input.sk_seed);
  std::copy_n(request.input + offsetof(JobInput, pk_seed), params.n, job.input.pk_seed);
  std::copy_n(request.input + offsetof(JobInput, pk_root), params.n, job.input.pk_root);
  std::copy_n(request.input + offsetof(JobInput, digest), params.digest_bytes(), job.input.digest);
  if (shared_.held_keys.audited())
    job.subject.message = "h_msg:" + to_hex({job.input.digest, params.digest_bytes()});
}

void ClientJobs::add(const HeldRequest& request, Bytes message) {
  add(request.header, message).subject.key = request.key;
}

ClientJobs::ClientJob& ClientJobs::add(const Header& request, Bytes payload) {
  ClientJob& job = waiting_.emplace_back();
  job.request = request;
  job.checked = (request.flags & kNeedsFaultCheck) != 0;
  job.position = std::prev(waiting_.end());
  job.params = &kSets[request.set];
  job.charge.emplace(waiting_memory_, sizeof job + payload.size());
  job.payload.assign(payload.begin(), payload.end());
  return job;
}

void ClientJobs::cancel(uint32_t id) {
  const auto named = [id](const ClientJob& job) { return job.request.id == id; };
  if (const auto job = std::ranges::find_if(running_, named); job != running_.end()) {
    job->withdrawn = has_cancelled_ = true;
  } else if (const auto other = std::ranges::find_if(waiting_, named); other != waiting_.end()) {
    waiting_.erase(other);
  }
}

// Past its user's share of prompt jobs a connection has one at a time, so that connections take
// turns.
bool ClientJobs::may_start() const {
  if (!waiting_.empty() && !running_.empty() && is_prompt(waiting_.front()) &&
      client_.share.prompt_jobs >= most_prompt_jobs_) {
    return false;
  }
  return !waiting_.empty() &&
         (started_memory_.bytes == 0 ||
          (running_.size() < window_ && started_memory_.bytes < kMaxStartedBytes &&
           shared_.has_memory(client_)));
}

void ClientJobs::start(bool all_quiet) {
  if (std::exchange(has_cancelled_, false)) shared_.engine.drop_cancelled();
  const size_t open = count();
  while (may_start()) {
    ClientJob& job = waiting_.front();
    try {
      job.subject.key ? prepare_held(job) : set_up(job);
    } catch (const Error& error) {
      refuse(job, error);
      waiting_.pop_front();
      continue;
    }
    if (!gathered_.empty() &&
        (gathered_[0]->params != job.params || gathered_[0]->operation != job.operation)) {
      submit_gathered();
    }
    if (gathered_.empty()) {
      window_ = shared_.engine.window(*job.params, job.operation, open);
      most_prompt_jobs_ = prompt_jobs_for(*job.params, job.operation, window_);
    }
    // Anyone can call a job a handshake, so beside other users that holds only within the share.
    job.is_ahead = is_prompt(job) && (!shared_.shares.is_contested(client_.share, job.received) ||
                                      client_.share.prompt_jobs < most_prompt_jobs_);
    if (job.is_ahead) ++client_.share.prompt_jobs;
    job.priority = job.is_ahead ? Priority::normal : Priority::bulk;
    // On the CPU a signature may take so long that this thread would miss its heartbeats.
    job.may_run_here = all_quiet && open == 1 && shared_.engine.gpu().ready();
    gathered_.push_back(&job);
    running_.splice(running_.end(), waiting_, job.position);
  }
  submit_gathered();
}

void ClientJobs::set_up(ClientJob& job) {
  const bool signing = job.operation == Operation::sign;
  const size_t answer_bytes = signing ? job.params->signature_bytes() : job.params->n;
  job.frame.emplace(started_memory_, answer_bytes);
  job.charge = Charge(started_memory_, sizeof job + job.payload.size());
  job.body = signing ? job.frame->payload() : job.payload.data();
  job.cancelled = &job.withdrawn;
  job.owner = &mailbox_;
  job.on_done = Mailbox::receive;
}

void ClientJobs::prepare_held(ClientJob& job) {
  if (shared_.held_keys.audited()) {
    MessageName name(shared_.runtime.primitives(), false);
    name.add(job.payload);
    job.subject.message = name.finish();
  }
  job.signer = shared_.held_keys.signer(user_, client_.only_tls, *job.subject.key,
                                        job.request.flags, job.payload);
  job.subject.label = job.signer->label();
  const Algorithm algorithm = job.signer->key().algorithm();
  if (algorithm.tall()) throw Error(Reason::invalid_parameter, "a tall key's message is streamed");
  job.params = &algorithm.params();
  set_up(job);
  Request request = HeldKeys::request(job.request.flags);
  request.content = job.payload;
  job.signer->begin(workspace_, request, job.signature(), job);
}

void ClientJobs::submit_gathered() {
  if (gathered_.empty()) return;
  if (shared_.running_jobs.fetch_add(gathered_.size()) == 0) shared_.last_progress = Clock::now();
  shared_.engine.submit(gathered_);
  gathered_.clear();
}

void ClientJobs::answer_ended() {
  JobList ended = mailbox_.take_all();
  if (ended.empty()) return;
  const Clock::time_point now = Clock::now();
  shared_.last_progress = now;
  shared_.running_jobs -= ended.size();
  List jobs;
  while (!ended.empty())
    jobs.splice(jobs.end(), running_, static_cast<ClientJob&>(ended.pop()).position);
  client_.share.prompt_jobs -= std::ranges::count_if(jobs, &ClientJob::is_ahead);
  for (ClientJob& job : jobs) {
    if (!job.withdrawn) answer(job, now);
  }
}

void ClientJobs::answer(ClientJob& job, Clock::time_point now) {
  Response response{job.request.id, job.request.kind, job.status};
  if (job.operation != Operation::sign)
    return outbox_.add(response, job.status == Status::ok ? job.output() : Bytes());
  shared_.metrics.record_latency(now - job.received);
  try {
    job.signer ? job.signer->finish(job, job.signature()) : throw_if_failed(job);
    shared_.held_keys.record_signatures(user_, {&job.subject, 1});
  } catch (const Error& error) {
    return refuse(job, error);
  }
  response.payload_bytes =
      job.subject.key ? job.params->signature_bytes() : job.params->body_bytes();
  outbox_.add(response, std::move(*job.frame), job.subject.key);
}

void ClientJobs::refuse(const ClientJob& job, const Error& error) {
  shared_.held_keys.record_refusal(user_, job.subject, error.reason());
  outbox_.add_refusal(job.request, error);
}

}  // namespace hashgrove::service
