// Ways in which hand-written code arrives at a number.
// RUN: %cc -nostdlib %s -o %t 2>&1 | count 0
// RUN: %next %t | FileCheck %s

// CHECK-DAG: [getpid: getuid]
// CHECK-DAG: [getuid: getegid getgid]
// CHECK-DAG: [getgid: getppid]
// CHECK-DAG: [getppid: geteuid gettid]
// CHECK-DAG: [gettid: sched_yield]
// CHECK-DAG: [sched_yield: exit]

	.globl _start
_start:
	mov x0, #86
	lsl x8, x0, #1
	svc #0

	mov w1, #174
	stp x2, x1, [sp, #-16]!
	ldr x8, [sp, #8]
	svc #0

	mov w1, #176
	cinc w8, w1, eq
	svc #0

	movn x8, #0
	movk x8, #173
	and x8, x8, #0xffff
	svc #0

	adrp x1, table
	add x1, x1, :lo12:table
	ldrh w8, [x1, w0, uxtw #1]
	svc #0

	orr w8, wzr, #124
	svc #0
	mov x8, #93
	svc #0

	.section .rodata.table, "a"
table:	.short 175, 178
