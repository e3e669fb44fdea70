// Each way in which C++ calls a function that the call does not name.
//
// always: -std=c++20 -Wno-inconsistent-missing-override
// library: foreign/thrower.cpp
// flags: -O2 -flto
// flags: -O2 -dynamic
// wide: -O0 -dynamic
// wide: -O2 -flto -dynamic

#include "foreign/thrower.h"
#include <coroutine>
#include <iostream>
#include <memory>
#include <thread>

namespace {

#define METHOD(name, number)                                                   \
  NOINLINE virtual long name() { return syscall(number, 0, 0, 0); }

struct Base {
  METHOD(first, SYS_getuid)
  METHOD(second, SYS_geteuid)
  virtual Base *self() { return this; }
  NOINLINE long plain() { return syscall(SYS_getsid, 0); }
  virtual ~Base() = default;
};

NOINLINE void callFirst(Base *Any) { Any->first(); }

struct Left : virtual Base {
  // Through a construction vtable.
  Left() { callFirst(this); }
  METHOD(first, SYS_getgid)
};

struct Right : virtual Base {
  METHOD(second, SYS_getegid)
  METHOD(third, SYS_getpgid)
  Right *self() override { return this; }
};

struct Both : Left, Right {
  METHOD(first, SYS_getppid)
  METHOD(third, SYS_gettid)
};

struct Own : Shape {
  long act() const override { return syscall(SYS_sched_getscheduler, 0); }
};

struct Sink : std::streambuf {
  int overflow(int Byte) override {
    return syscall(SYS_getpriority, 0, 0), Byte;
  }
};

template <long Number> struct Lifetime {
  Lifetime() { syscall(Number, 0, 0, 0); }
  Guard<SYS_sched_yield> Ending;
};
Lifetime<SYS_uname> Global;
thread_local Lifetime<SYS_getresuid> PerThread;

struct Task {
  struct promise_type {
    Task get_return_object() {
      return {std::coroutine_handle<promise_type>::from_promise(*this)};
    }
    std::suspend_always initial_suspend() { return {}; }
    std::suspend_always final_suspend() noexcept { return {}; }
    void return_void() {}
    void unhandled_exception() { throw; }
  };
  std::coroutine_handle<> Handle;
};

struct HandsOver : std::suspend_always {
  std::coroutine_handle<> Next;
  std::coroutine_handle<> await_suspend(std::coroutine_handle<>) {
    return Next;
  }
};

NOINLINE Task inner() {
  Guard<SYS_getgroups> Ending;
  syscall(SYS_getresgid, 0, 0, 0);
  co_await std::suspend_always();
  failInLibrary();
}

NOINLINE Task outer(Task Other) {
  syscall(SYS_clock_getres, 0, 0);
  co_await HandsOver{{}, Other.Handle};
}

void coroutines() {
  Task Inner = inner(), Outer = outer(Inner);
  Outer.Handle.resume();
  try {
    std::thread([&] { Outer.Handle.resume(); }).join();
    Inner.Handle.resume();
  } catch (const Failure &) {
    puts("from a coroutine");
  }
  Inner.Handle.destroy();
  Outer.Handle.destroy();
}

} // namespace

int main() {
  std::shared_ptr<Base> Shared = std::make_shared<Both>();
  Base *volatile Any = Shared.get();
  Any->self()->first();
  Any->second();
  dynamic_cast<Right *>(Any)->third();
  for (long (Base::*volatile Member)() :
       {&Base::first, &Base::second, &Base::plain})
    (Any->*Member)();

  std::unique_ptr<Shape> Theirs(makeInLibrary());
  Theirs->act();
  actInLibrary(Own());
  actInLibrary(Shape());
  Sink Bytes;
  std::ostream(&Bytes) << 1.5;

  std::function<long()> Bound = std::bind(&Base::second, Shared);
  throughLibrary(Bound);
  std::thread([] {
    (void)&PerThread;
    static Lifetime<SYS_getcwd> Once;
  }).join();
  (void)&PerThread;
  coroutines();
  std::cout << "done\n";
}
