#include "thrower.h"

Failure::Failure() : runtime_error("failure") {}

const char *Failure::what() const noexcept {
  syscall(SYS_getcpu, 0, 0, 0);
  return runtime_error::what();
}

Shape::~Shape() { syscall(SYS_sysinfo, 0); }
long Shape::act() const { return syscall(SYS_getitimer, 0, 0); }

void failInLibrary() {
  Guard<SYS_times> Leaving;
  throw Failure();
}

void throughLibrary(const std::function<void()> &Body) {
  Guard<SYS_getrusage> Leaving;
  Body();
}

Shape *makeInLibrary() {
  struct Own : Shape {
    long act() const override { return syscall(SYS_sched_getparam, 0, 0); }
  };
  return new Own;
}

long actInLibrary(const Shape &Any) { return Any.act(); }
