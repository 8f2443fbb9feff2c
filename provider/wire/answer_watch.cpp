#include "provider/wire/answer_watch.h"

#include <sys/epoll.h>
#include <sys/timerfd.h>

#include "provider/base/error.h"

namespace hashgrove {
namespace {

constexpr long kTickNanoseconds = 200'000'000;

}  // namespace

AnswerWatch::AnswerWatch()
    : set_(epoll_create1(EPOLL_CLOEXEC)),
      timer_(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK)) {
  epoll_event input{EPOLLIN, {}};
  if (epoll_ctl(set_.number(), EPOLL_CTL_ADD, timer_.number(), &input) != 0)
    throw_system_error("creating a wait descriptor");
}

void AnswerWatch::signal() const noexcept { set_timer(1, 0); }
void AnswerWatch::tick() const noexcept { set_timer(kTickNanoseconds, kTickNanoseconds); }
void AnswerWatch::clear() const noexcept { set_timer(0, 0); }

void AnswerWatch::add(int socket) const noexcept {
  epoll_event input{EPOLLIN, {}};
  epoll_ctl(set_.get(), EPOLL_CTL_ADD, socket, &input);
}

void AnswerWatch::remove(int socket) const noexcept {
  epoll_ctl(set_.get(), EPOLL_CTL_DEL, socket, nullptr);
}

void AnswerWatch::set_timer(long first_nanoseconds, long period_nanoseconds) const {
  const itimerspec times{{0, period_nanoseconds}, {0, first_nanoseconds}};
  timerfd_settime(timer_.get(), 0, &times, nullptr);
}

}  // namespace hashgrove
