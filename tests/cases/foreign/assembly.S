// As people write it: no types, no sizes, and one function falls into the next.
#include <asm/unistd.h>

	.text
	.globl assembly_calls, assembly_wrapper
#ifdef __x86_64__
assembly_calls:
	push %rdi
	mov $__NR_getuid, %eax
	syscall
	call *(%rsp)
	call called_by_name
	pop %rdi
	mov $__NR_getgid, %edi
assembly_wrapper:
	mov %edi, %eax
	syscall
	ret
#else
assembly_calls:
	stp x0, x30, [sp, #-16]!
	mov x8, #__NR_getuid
	svc #0
	ldr x1, [sp]
	blr x1
	bl called_by_name
	ldp x0, x30, [sp], #16
	mov x0, #__NR_getgid
assembly_wrapper:
	mov x8, x0
	svc #0
	ret
#endif
	.section .note.GNU-stack, "", @progbits
