# An instruction without a model leaves what it writes unknown, never stale.
# RUN: %cc -nostdlib %s -o %t 2>&1 | FileCheck %s

# CHECK: sysweir: exchanged takes
# CHECK: sysweir: implicit takes
# CHECK: sysweir: high_byte takes
# CHECK: sysweir: vector_store takes
# CHECK: sysweir: string_store takes
# CHECK: sysweir: added_in_memory takes
# CHECK: sysweir: result takes

	.macro site name
\name:	syscall
	mov $39, %eax
	movq $39, -16(%rsp)
	.endm

	.globl _start
_start:	mov $39, %eax
	xchg %eax, (%rdi)
	site exchanged
	cpuid
	site implicit
	mov %dl, %ah
	site high_byte
	movups %xmm0, -24(%rsp)
	mov -16(%rsp), %rax
	site vector_store
	rep stosb
	mov -16(%rsp), %rax
	site string_store
	addl $1, -16(%rsp)
	mov -16(%rsp), %rax
	site added_in_memory
	syscall
	site result
	ud2
