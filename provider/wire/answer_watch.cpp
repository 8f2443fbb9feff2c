#include "provider/wire/answer_watch.h"

#include <sys/epoll.h>
#include <sys/timerfd.h>

#include "provider/base/error.h"

namespace hashgrove {

Alarm::Alarm() : timer_(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK)) {
  if (!timer_) throw_system_error("creating a wait descriptor");
}

void Alarm::ring_in(Clock::duration time) const noexcept {
  const auto seconds = std::chrono::floor<std::chrono::seconds>(time);
  const itimerspec times{{}, {seconds.count(), std::chrono::nanoseconds(time - seconds).count()}};
  timerfd_settime(timer_.get(), 0, &times, nullptr);
}

AnswerWatch::AnswerWatch() : set_(epoll_create1(EPOLL_CLOEXEC)) {
  epoll_event input{EPOLLIN, {}};
  if (epoll_ctl(set_.number(), EPOLL_CTL_ADD, Alarm::descriptor(), &input) != 0)
    throw_system_error("creating a wait descriptor");
}

void AnswerWatch::add(int socket) const noexcept {
  epoll_event input{EPOLLIN, {}};
  epoll_ctl(set_.get(), EPOLL_CTL_ADD, socket, &input);
}

void AnswerWatch::remove(int socket) const noexcept {
  epoll_ctl(set_.get(), EPOLL_CTL_DEL, socket, nullptr);
}

}  // namespace hashgrove
