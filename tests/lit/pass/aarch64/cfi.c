// Where updates and patches go, and which tail calls stay.
// RUN: %cc -O2 -fsysweir=cfi -c %s -o %t
// RUN: llvm-objdump -d --no-show-raw-insn %t | FileCheck %s

int elsewhere(int);
extern volatile int seen;

// The likely way into the merge has no patch, and the two ways out of the
// branch have different updates.
// CHECK-LABEL: <merge>:
// CHECK-NEXT: movk x28, #0
// CHECK-NEXT: pacga x28, x28, x28
// CHECK-NOT: eor x28
// CHECK: cb{{n?}}z
// CHECK-NEXT: pacga x28, xzr, x28
// CHECK: eor x28, x28, x27, lsl #32
// CHECK-NEXT: ret
// CHECK-NEXT: pacga x28, x28, x28
// CHECK: eor x28
// CHECK-NEXT: b
void merge(int rare) {
  if (__builtin_expect(rare, 0))
    seen = 1;
  seen = 2;
  seen = 3;
  seen = 4;
  seen = 5;
}

// CHECK-LABEL: <raw_call>:
// CHECK: adrp x27
// CHECK-NEXT: ldr w27, [x27]
// CHECK-NEXT: eor x28, x28, x27, lsl #32
// CHECK-NEXT: svc #0
void raw_call(void) { __asm__ volatile("svc #0"); }

// CHECK-LABEL: <ends_here>:
// CHECK: eor x28
// CHECK-NEXT: bl
int ends_here(int n) { return elsewhere(n + 1); }

// CHECK-LABEL: <may_loop>:
// CHECK: eor x28
// CHECK-NEXT: br x
__attribute__((noinline)) int may_loop(int n, int (*next)(int)) { return next(n); }

// CHECK-LABEL: <leads_to_a_loop>:
// CHECK-NOT: bl
// CHECK: eor x28
// CHECK-NEXT: b{{[[:space:]]}}
int leads_to_a_loop(int (*next)(int)) { return may_loop(1, next); }

// A block that repeats keeps its state, and so pays nothing.
// CHECK-LABEL: <one_block>:
// CHECK: [[#%x,LOOP:]]: ldr w{{[0-9]+}}, [x0]
// CHECK-NOT: x28
// CHECK: cb{{n?}}z w{{[0-9]+}}, 0x[[#LOOP]]
void one_block(volatile int *flag) {
  while (*flag)
    ;
}

// The value of the way back is loaded before the loop, and no update follows
// the patch.
// CHECK-LABEL: <two_blocks>:
// CHECK: ldr w27, [x27]
// CHECK-NEXT: b{{[[:space:]]}}
// CHECK-NEXT: [[#%x,BACK:]]: eor x28, x28, x27, lsl #32
// CHECK-NEXT: ldr w{{[0-9]+}}, [x0, #0x4]
// CHECK-NEXT: cb{{n?}}z
// CHECK-NEXT: pacga x28
// CHECK-NEXT: ldr w{{[0-9]+}}, [x0, #0x8]
// CHECK-NEXT: cb{{n?}}z w{{[0-9]+}}, 0x[[#BACK]]
void two_blocks(volatile int *flag) {
  while (flag[1] && flag[2])
    ;
}
