// C's clean-ups, run by a return and by a forced unwind.
//
// always: -fexceptions
// flags: -O2 -dynamic
#include "case.h"
#include <unwind.h>

static jmp_buf outside;

static void inner_cleanup(int *unused) { syscall(SYS_getppid); }
static void outer_cleanup(int *unused) {
  printf("%d\n", syscall(SYS_getsid, 0) >= 0);
}

static _Unwind_Reason_Code stop(int version, _Unwind_Action actions,
                                _Unwind_Exception_Class kind,
                                struct _Unwind_Exception *exception,
                                struct _Unwind_Context *context, void *limit) {
  if (_Unwind_GetCFA(context) > (uintptr_t)limit ||
      (actions & _UA_END_OF_STACK))
    longjmp(outside, 1);
  return _URC_NO_REASON;
}

static NOINLINE void inner(void *limit) {
  static struct _Unwind_Exception exception;
  __attribute__((cleanup(inner_cleanup))) int guard = 0;
  if (limit)
    _Unwind_ForcedUnwind(&exception, stop, limit);
}

static NOINLINE void outer(void *limit) {
  __attribute__((cleanup(outer_cleanup))) int guard = 0;
  inner(limit);
}

int main(void) {
  char limit = 0;
  outer(NULL);
  if (!setjmp(outside))
    outer(&limit);
  puts("done");
}
