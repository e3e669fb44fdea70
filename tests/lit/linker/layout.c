// The policy is the last PT_LOAD, read-only, and has a program header of its own.
// RUN: %cc -O2 %s -o %t && llvm-readelf -hlSW %t | FileCheck %s -DTYPE=DYN
// RUN: %cc -O2 %s -o %t -static && llvm-readelf -hlSW %t | FileCheck %s -DTYPE=EXEC
// RUN: %cc -O2 %s -o %t -no-pie && llvm-readelf -hlSW %t | FileCheck %s -DTYPE=EXEC

// CHECK:      Type: [[TYPE]]
// CHECK-NOT:  .sysweir.facts
// CHECK:      .sysflow PROGBITS [[#%x,ADDRESS:]] [[#%x,OFFSET:]] [[#%x,SIZE:]] 00 A
// CHECK-NEXT: .debug_sysweir PROGBITS 0000000000000000
// CHECK-NOT:  INTERP
// CHECK:      NOTE
// CHECK-NEXT: LOAD 0x[[#%.6x,OFFSET]] 0x[[#%.16x,ADDRESS]] {{.*}} 0x[[#%.6x,SIZE]] R 0x
// CHECK-NEXT: 0x65535701 0x[[#%.6x,OFFSET]] 0x[[#%.16x,ADDRESS]] {{.*}} 0x[[#%.6x,SIZE]] R 0x8
// CHECK-EMPTY:

// RUN: %cc -O2 %s -o %t -fsysweir=none && llvm-readelf -lSW %t | FileCheck %s --check-prefix=NONE
// NONE-NOT: {{sysflow|sysweir|0x65535701}}

// RUN: %cc %s -o %t -fsysweir=origin -fsysweir-log=origin,flow
// RUN: sysembed inspect %t | FileCheck %s --check-prefix=ORIGIN
// ORIGIN: layer origin (origin only logged)

int main(void) { return 0; }
