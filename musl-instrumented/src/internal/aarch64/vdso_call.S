// SPDX-License-Identifier: MIT
//
// Under cfi the vDSO is not instrumented, and returns x28 as it got it. A bare
// call through x27 tells the linker so.
.global __vdso_call
.hidden __vdso_call
.type __vdso_call, %function
__vdso_call:
	stp x29, x30, [sp, #-16]!
	mov x29, sp
#ifdef __SYSWEIR_CFI__
	mov x27, x3
	BLR x27
#else
	blr x3
#endif
	ldp x29, x30, [sp], #16
	ret
.size __vdso_call, . - __vdso_call
