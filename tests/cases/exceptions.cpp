// Each way in which an exception travels, or C++ frames are left without one.
//
// library: foreign/thrower.cpp
// runs: returns terminates
// flags: -O2 -flto
// flags: -O2 -dynamic
// wide: -O0 -dynamic
// wide: -O2 -flto -dynamic

#include "foreign/thrower.h"
#include <exception>
#include <future>
#include <string>
#include <vector>

namespace {

NOINLINE void fail(int Value) {
  Guard<SYS_getppid> Leaving;
  throw Value;
}

template <typename Thrown>
NOINLINE void expect(const char *Name, void (*Body)()) {
  try {
    Body();
    CHECK(false);
  } catch (const Thrown &) {
    getuid();
    puts(Name);
  }
}

struct HalfMade {
  Guard<SYS_getgid> Member;
  HalfMade() { fail(1); }
};

struct ThrowsWithin {
  ~ThrowsWithin() {
    expect<int>("while unwinding", [] { fail(2); });
  }
};

void fromCallback() {
  int Values[] = {3, 1, 2};
  qsort(Values, COUNT(Values), sizeof(int),
        [](const void *, const void *) -> int {
          fail(3);
          return 0;
        });
}

void rethrown() {
  try {
    failInLibrary();
  } catch (const std::exception &E) {
    puts(E.what());
    throw;
  }
}

void nested() {
  try {
    try {
      fail(4);
    } catch (...) {
      std::throw_with_nested(Failure());
    }
  } catch (const Failure &E) {
    std::rethrow_if_nested(E);
  }
}

sigjmp_buf Outside;

NOINLINE void jumpsOverFrames() {
  try {
    throughLibrary([] { siglongjmp(Outside, 1); });
  } catch (...) {
    CHECK(false);
  }
}

void *waits(void *) {
  pthread_cleanup_push([](void *) { syscall(SYS_getpgid, 0); }, nullptr);
  try {
    throughLibrary([] { pause(); });
  } catch (int) {
  }
  pthread_cleanup_pop(0);
  return nullptr;
}

NOINLINE void mustNotThrow() noexcept { fail(5); }

} // namespace

int main(int, char **Words) {
  expect<Failure>("from a library", failInLibrary);
  expect<int>("through a library", [] { throughLibrary([] { fail(6); }); });
  expect<int>("through C", fromCallback);
  expect<int>("from a constructor", [] { new HalfMade[2]; });
  expect<int>("from a static's constructor", [] { static HalfMade Once; });
  expect<int>("past a destructor that catches", [] {
    ThrowsWithin Inner;
    fail(7);
  });
  expect<Failure>("rethrown", rethrown);
  expect<int>("nested", nested);
  expect<Failure>("across threads",
                  [] { std::async(std::launch::async, failInLibrary).get(); });
  expect<std::out_of_range>("from libc++",
                            [] { (void)std::stoi("99999999999"); });
  expect<std::bad_alloc>("from new", [] {
    void *volatile Block = operator new(-4096UL / 2);
    (void)Block;
  });
  expect<std::bad_cast>(
      "from a cast", [] { (void)dynamic_cast<Failure &>(*makeInLibrary()); });
  handle(SIGUSR1, [](int) { expect<int>("in a handler", [] { fail(8); }); }, 0);
  raise(SIGUSR1);

  if (!sigsetjmp(Outside, 1))
    jumpsOverFrames();
  pthread_t Waiter = spawn_thread(waits, nullptr);
  pthread_cancel(Waiter);
  pthread_join(Waiter, nullptr);

  std::set_terminate([] {
    puts("terminated");
    fflush(stdout);
    _exit(0);
  });
  if (Words[1] == std::string("terminates"))
    mustNotThrow();
}
