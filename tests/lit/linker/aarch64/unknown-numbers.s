// An instruction without a model leaves what it writes unknown, never stale.
// RUN: %cc -nostdlib %s -o %t 2>&1 | FileCheck %s

// CHECK: sysweir: reversed takes
// CHECK: sysweir: pair takes
// CHECK: sysweir: written_back takes
// CHECK: sysweir: vector_store takes
// CHECK: sysweir: exclusive_store takes

	.arch armv8.1-a
	.macro site name
\name:	svc #0
	mov x8, #172
	mov x9, #172
	str x8, [sp, #8]
	.endm

	.globl _start
_start:	mov x8, #172
	rev x8, x8
	site reversed
	casp x8, x9, x2, x3, [x0]
	mov x8, x9
	site pair
	ld1 {v0.16b}, [x8], x1
	site written_back
	str q0, [sp]
	ldr x8, [sp, #8]
	site vector_store
	stxr w1, x2, [x0]
	ldr x8, [sp, #8]
	site exclusive_store
	udf #0
