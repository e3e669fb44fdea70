# SPDX-License-Identifier: GPL-2.0-only

obj-$(CONFIG_SYSWEIR) := sysweir.o

sysweir-y := backtrace.o cache.o code.o elf.o enforce.o exchange.o exec.o flow.o lsm.o \
	     modules.o pin.o report.o runs.o set.o signal.o task.o throttle.o validate.o \
	     validate_filter.o verdict.o

sysweir-$(CONFIG_SYSWEIR_CFI) += cfi.o cfi_states.o cfi_table.o validate_sfp.o
sysweir-$(CONFIG_SECCOMP_FILTER) += bpf.o
sysweir-$(CONFIG_IMA_APPRAISE) += signature.o

quiet_cmd_syscall_names = GEN     $@
      cmd_syscall_names = sed -n -e '/__NR_syscalls/d' \
	-e 's/^.define __NR_\([a-z0-9_]*\) \([0-9]*\)$$/[\2] = "\1",/p' $< > $@

$(obj)/syscall_names.h: arch/$(SRCARCH)/include/generated/uapi/asm/unistd_64.h FORCE
	$(call if_changed,syscall_names)

$(obj)/report.o: $(obj)/syscall_names.h
CFLAGS_report.o := -I$(obj)
targets += syscall_names.h
