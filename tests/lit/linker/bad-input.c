// A link that cannot give a policy fails, names the cause, and writes nothing.
// RUN: %cc -O2 -c %s -o %t.o && rm -f %t

// RUN: llvm-objcopy --dump-section .sysweir.facts=%t.facts %t.o
// RUN: printf '\177' | dd of=%t.facts bs=1 seek=4 conv=notrunc status=none
// RUN: llvm-objcopy --update-section .sysweir.facts=%t.facts %t.o %t.future.o
// RUN: not %cc %t.future.o -o %t 2>&1 | FileCheck %s --check-prefix=FUTURE
// FUTURE: error: sysweir: {{.*}}future.o:(.sysweir.facts): facts of an unknown version

// RUN: not %cc %t.o -o %t -Wl,-e,datum 2>&1 | FileCheck %s --check-prefix=ENTRY
// ENTRY: error: sysweir: the entry point, 0x{{.*}}, is not in the program's code

// RUN: not %cc %t.o -o %t -static -Wl,-znorelro,--oformat=binary 2>&1 | FileCheck %s --check-prefix=RAW
// RAW: error: sysweir: cannot protect raw binary output

// RUN: not %cc %t.o -o %t -static -Wl,--sysweir-log=flwo 2>&1 | FileCheck %s --check-prefix=LAYER
// LAYER: error: --sysweir-log: unknown layer 'flwo'

// RUN: test ! -e %t

int datum = 1;

int main(void) { return 0; }
