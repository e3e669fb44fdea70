// The pass adds a section that no link keeps, and no instruction or symbol.
// RUN: %cc -O2 -c %s -o %t.o
// RUN: %cc -O2 -c %s -o %t.none.o -fsysweir=none
// RUN: llvm-readelf -S %t.o | FileCheck %s
// RUN: llvm-readelf -S %t.none.o | FileCheck %s --check-prefix=NONE
// RUN: llvm-objdump -dr - < %t.o > %t.code
// RUN: llvm-objdump -dr - < %t.none.o | diff - %t.code
// RUN: llvm-nm -u %t.o > %t.symbols
// RUN: llvm-nm -u %t.none.o | diff - %t.symbols

// The same facts, by way of assembly text.
// RUN: %cc -O2 -S %s -o %t.s && %cc -c %t.s -o %t.text.o
// RUN: llvm-readelf -x .sysweir.facts %t.o > %t.facts
// RUN: llvm-readelf -x .sysweir.facts %t.text.o | diff - %t.facts

// CHECK: .sysweir.facts PROGBITS {{.*}} E
// NONE-NOT: .sysweir

double fabs(double);
int callee(int (*)(void));
extern int (*hook)(void);

int caller(double x) { return callee(hook) + hook() + (int)fabs(x); }
