/* SPDX-License-Identifier: GPL-2.0 WITH Linux-syscall-note */
/*
 * Sysweir: the policies that a program carries, and the calls that install one.
 *
 * See Documentation/userspace-api/sysweir.rst.
 */
#ifndef _UAPI_LINUX_SYSWEIR_H
#define _UAPI_LINUX_SYSWEIR_H

#include <linux/types.h>

/*
 * Program header types. The whole range belongs to Sysweir, and a type in it
 * that the kernel does not know fails the exec.
 */
#define PT_SYSWEIR_FIRST		0x65535700
#define PT_SYSWEIR_FLOW			0x65535701
#define PT_SYSWEIR_CFI			0x65535702
#define PT_SYSWEIR_LAST			0x655357ff

/* Layers, in a policy's header and in the flags of syscall_sequence(). */
#define SYSWEIR_LAYER_ORIGIN		(1U << 0)
#define SYSWEIR_LAYER_FLOW		(1U << 1)
/* Comes with a .sfp section, and is never named in a .sysflow. */
#define SYSWEIR_LAYER_CFI		(1U << 2)

/* As the only flag of syscall_sequence(), each asks what this kernel has. */
#define SYSWEIR_QUERY_VERSION		(1U << 30)
#define SYSWEIR_QUERY_LAYERS		(1U << 31)

#define SYSFLOW_MAGIC			0x4c465753	/* "SWFL" */
/* The latest. Version 1 is the same without rules, splits, contexts and modules. */
#define SYSFLOW_VERSION			2

#define SYSFLOW_MAX_SIZE		(16U << 20)
#define SYSFLOW_MAX_STATES		16384
#define SYSFLOW_MAX_LANDINGS		16384
#define SYSFLOW_MAX_ROWS		32768
/* Different system call numbers in one policy. */
#define SYSFLOW_MAX_NUMBERS		2048
#define SYSFLOW_MAX_RULES		131072
/* Rules for one argument of one state. */
#define SYSFLOW_MAX_CHOICES		128
#define SYSFLOW_MAX_SPLITS		32768
/* The contexts, times the nodes. */
#define SYSFLOW_MAX_ENTRIES		(1U << 20)
#define SYSFLOW_MAX_MODULES		4096

/*
 * The program may try to load libraries, whose sites the policy lacks. Mapping a
 * file for execution then fails, so that it is not killed at their first call.
 */
#define SYSFLOW_FLAG_NO_LIBRARIES	(1U << 0)
/* The program is dynamic, and the policy ends with a struct sysflow_modules. */
#define SYSFLOW_FLAG_MODULES		(1U << 1)
/* Only with modules: memory other than their code may become executable. */
#define SYSFLOW_FLAG_MAKES_CODE		(1U << 2)
/* For tools to report: the program is static, and calls a dlopen() that always fails. */
#define SYSFLOW_FLAG_CALLS_DLOPEN	(1U << 3)

/**
 * struct sysflow_header - start of a .sysflow section
 * @magic: SYSFLOW_MAGIC.
 * @checksum: CRC-32, as in zlib, of every byte after this field.
 * @version: From 1 to SYSFLOW_VERSION.
 * @header_size: Size of this structure.
 * @size: Size of the whole policy.
 * @arch: The AUDIT_ARCH_* value of the program's system calls.
 * @flags: SYSFLOW_FLAG_*.
 * @layers: SYSWEIR_LAYER_* that the policy asks for; at least one.
 * @log_layers: Those of @layers whose violations are logged and not fatal.
 * @state_count: Number of &struct sysflow_state after the header.
 * @landing_count: Number of &struct sysflow_landing after the states.
 * @row_count: Number of rows after the landings. Zero without the flow layer.
 * @start_row: What the first system call may be.
 * @handler_row: What a signal handler's first system call may be.
 * @rule_count: Number of &struct sysflow_rule after the rows.
 * @split_count: Number of &struct sysflow_split after the rules.
 * @context_count: Number of &struct sysflow_context after the splits.
 *
 * A row is a set of states: one bit for each, in the order of the states,
 * padded with zeroes to whole __le64 words. Without the flow layer there are
 * no rows and every row number is zero.
 */
struct sysflow_header {
	__le32 magic;
	__le32 checksum;
	__le32 version;
	__le32 header_size;
	__le32 size;
	__le32 arch;
	__le32 flags;
	__le32 layers;
	__le32 log_layers;
	__le32 state_count;
	__le32 landing_count;
	__le32 row_count;
	__le32 start_row;
	__le32 handler_row;
	__le32 rule_count;
	__le16 split_count;
	__le16 context_count;
};

/* The site takes its number at run time. The state's number must be zero. */
#define SYSFLOW_STATE_ANY		(1U << 0)
/*
 * Only with SYSFLOW_STATE_ANY: the state stands for every instruction in a range,
 * whose size is in place of the number. It is for code that the program writes.
 */
#define SYSFLOW_STATE_RANGE		(1U << 1)

/**
 * struct sysflow_state - one system call from one instruction
 * @site: Address of the instruction, relative to the load base.
 * @nr: The low 32 bits of the system call number, which is all that counts.
 * @flags: SYSFLOW_STATE_*.
 * @row: What may come next.
 *
 * States ascend strictly by (@site, @flags, @nr).
 */
struct sysflow_state {
	__le32 site;
	__le32 nr;
	__le32 flags;
	__le32 row;
};

/**
 * struct sysflow_landing - a place where a signal handler may send a thread
 * @address: The new program counter, relative to the load base.
 * @row: What may come next.
 *
 * Landings ascend strictly by @address.
 */
struct sysflow_landing {
	__le32 address;
	__le32 row;
};

#define SYSWEIR_ARGUMENTS		6

/**
 * struct sysflow_rule - what an argument may be, as part of the origin layer
 * @list: The index of a state with one number, or a higher one that is for splits.
 * @argument: Which, from zero.
 * @mask: The bits that count. Those that the call does not read are left out.
 * @value: What they must be.
 *
 * Rules ascend by (@list, @argument). An argument with several must meet one
 * of them, and one with none may be anything.
 */
struct sysflow_rule {
	__le32 list;
	__le32 argument;
	__le64 mask;
	__le64 value;
};

/* The nodes of a policy are these two, then its states, then its landings. */
#define SYSFLOW_NODE_START		0
#define SYSFLOW_NODE_HANDLER		1
#define SYSFLOW_NODE_FIRST_STATE	2

#define SYSFLOW_NO_RULE			0xffffffffU
#define SYSFLOW_NO_SPLIT		0xffff

/**
 * struct sysflow_split - a node, for the threads that come to it in some way
 * @node: Which.
 * @context: That in which they go on.
 * @row: What may come next, in place of the node's row.
 * @rule: The first of its list, in place of the node's, or SYSFLOW_NO_RULE.
 */
struct sysflow_split {
	__le16 node;
	__le16 context;
	__le32 row;
	__le32 rule;
};

/**
 * struct sysflow_context - what is known of a thread's past
 * @phase: A thread never comes back to a phase that it has left, so none of
 *         @splits goes on in a lower one.
 * @splits: For each node, the split that a thread enters instead. With
 *          SYSFLOW_NO_SPLIT it enters the node itself, and has no context from
 *          then on.
 *
 * A program starts in the first context.
 */
struct sysflow_context {
	__le16 phase;
	__le16 splits[];
};

#define SYSFLOW_DIGEST_SIZE		32
#define SYSFLOW_CODE_ALIGNMENT		4096
/* Executable segments of one file. */
#define SYSFLOW_MAX_CODE_SEGMENTS	8

/*
 * The process never unloads it, so it cannot be mapped again. Its calls take the
 * fast path. At most one module has this flag; without one it is the program's.
 */
#define SYSFLOW_MODULE_RESIDENT		(1U << 0)

/**
 * struct sysflow_module - one ELF file of a dynamic program
 * @digest: SHA-256 of its notes and its code, in the order of their program
 *          headers. An executable segment is rounded out to
 *          SYSFLOW_CODE_ALIGNMENT, with zeroes past the end of the file, and comes
 *          after its address and its size, each a __le64.
 * @address: What the policy adds to the file's own addresses.
 * @size: Those from zero up to here belong to it.
 * @flags: SYSFLOW_MODULE_*.
 * @name: Where its path begins among the names. Its build ID follows, in
 *        hexadecimal. Each ends with a null byte.
 *
 * Modules ascend by @address, and do not overlap. The first is the program, at
 * zero, whose digest does not count. The second is its loader.
 */
struct sysflow_module {
	__u8 digest[SYSFLOW_DIGEST_SIZE];
	__le32 address;
	__le32 size;
	__le32 flags;
	__le32 name;
};

/**
 * struct sysflow_modules - the files whose code a policy covers
 * @count: Number of @modules.
 * @names_size: Size of the names, which follow those.
 * @modules: The files.
 *
 * It comes after the contexts, at the next multiple of 8.
 */
struct sysflow_modules {
	__le32 count;
	__le32 names_size;
	struct sysflow_module modules[];
};

#define SFP_MAGIC			0x50465753	/* "SWFP" */
#define SFP_VERSION			1

#define SFP_MAX_SIZE			(128U << 20)
/* Records of each kind. */
#define SFP_MAX_RECORDS			(1U << 22)

/**
 * struct sfp_header - start of a .sfp section
 * @magic: SFP_MAGIC.
 * @checksum: CRC-32, as in zlib, of every byte after this field.
 * @version: SFP_VERSION.
 * @header_size: Size of this structure.
 * @size: Size of the whole section.
 * @arch: AUDIT_ARCH_AARCH64.
 * @flags: Must be zero.
 * @log_layers: SYSWEIR_LAYER_CFI if violations are logged and not fatal.
 * @state_count: Number of &struct sfp_state after the header.
 * @range_count: Number of &struct sfp_range after the states.
 * @site_count: Number of &struct sfp_site after the ranges.
 * @link_count: Number of &struct sfp_link after the sites.
 * @patch_count: Number of &struct sfp_patch after the links.
 * @class_count: Number of &struct sfp_class after the patches.
 * @handler_state: The state in which a signal handler begins.
 * @reserved: Must be zero.
 *
 * The patch table follows the section in memory, in the same read-only
 * segment: a __le64 for each link, then a __le32 for each patch. It is zero in
 * the file, and the kernel fills the process's own copy at each exec.
 */
struct sfp_header {
	__le32 magic;
	__le32 checksum;
	__le32 version;
	__le32 header_size;
	__le32 size;
	__le32 arch;
	__le32 flags;
	__le32 log_layers;
	__le32 state_count;
	__le32 range_count;
	__le32 site_count;
	__le32 link_count;
	__le32 patch_count;
	__le32 class_count;
	__le32 handler_state;
	__le32 reserved;
};

/* Only patches and the kernel lead to it, and the kernel chooses its value. */
#define SFP_STATE_ROOT			0
/* PACGA(x, x), where x is the parent's value with the salt in its low bits. */
#define SFP_STATE_SALTED		1
/* PACGA(0, x), where x is the parent's value. */
#define SFP_STATE_SIBLING		2

/**
 * struct sfp_state - how the upper half of x28 comes to have some value
 * @parent: An earlier state. Zero for a root.
 * @kind: SFP_STATE_*.
 * @salt: Zero unless @kind is SFP_STATE_SALTED.
 */
struct sfp_state {
	__le32 parent;
	__le16 kind;
	__le16 salt;
};

/* Control never gets there. */
#define SFP_NO_STATE			0xffffffffU

/**
 * struct sfp_range - instructions before which x28 holds one state
 * @address: The first, relative to the load base. The next range ends them.
 * @state: That state, or SFP_NO_STATE, which the last range has.
 *
 * Ranges ascend strictly by @address.
 */
struct sfp_range {
	__le32 address;
	__le32 state;
};

/* Some way to the site brings no link, and then its number is origin's to judge. */
#define SFP_SITE_UNLINKED		(1U << 0)

/**
 * struct sfp_site - a system call instruction
 * @address: Relative to the load base.
 * @before: The state in which it runs, less the first link.
 * @after: The state that the second link makes of that.
 * @flags: SFP_SITE_*.
 *
 * Sites ascend strictly by @address.
 */
struct sfp_site {
	__le32 address;
	__le32 before;
	__le32 after;
	__le32 flags;
};

/**
 * struct sfp_patch - a value that turns one state into another, by XOR
 * @from: The one.
 * @to: The other.
 */
struct sfp_patch {
	__le32 from;
	__le32 to;
};

/**
 * struct sfp_link - a patch that also puts a first link into the low half of x28
 * @patch: The states.
 * @nr: The system call that is to come.
 * @reserved: Must be zero.
 */
struct sfp_link {
	struct sfp_patch patch;
	__le32 nr;
	__le32 reserved;
};

/**
 * struct sfp_class - functions that indirect calls cannot tell apart
 * @targets: How many there are.
 * @calls: The indirect calls that may reach them.
 *
 * For tools to report. The kernel does not read it.
 */
struct sfp_class {
	__le32 targets;
	__le32 calls;
};

/* Exec filters are found by the name of their section. */
#define SYSFILTER_SECTION		".filter"
/*
 * strip tools keep an allocated section. One at this address is never loaded, and
 * is never a program's own data.
 */
#define SYSFILTER_ADDRESS		0xffff800000000000ULL
#define SYSFILTER_MAGIC			0x46585753	/* "SWXF" */
#define SYSFILTER_VERSION		1

#define SYSFILTER_MAX_SIZE		(512U << 10)
/* Records in a section, and seccomp-BPF exec filters in a task. */
#define SYSFILTER_MAX_RECORDS		64
/* Instructions in all the seccomp-BPF exec filters of a task. */
#define SYSFILTER_MAX_INSTRUCTIONS	32768
/* An xfilter can allow the numbers below this. */
#define XFILTER_NUMBERS			1024

/**
 * struct sysfilter_header - start of a .filter section
 * @magic: SYSFILTER_MAGIC.
 * @checksum: CRC-32, as in zlib, of every byte after this field.
 * @version: SYSFILTER_VERSION.
 * @header_size: Size of this structure.
 * @size: Size of the whole section.
 * @arch: The AUDIT_ARCH_* value of the program's system calls.
 * @flags: Must be zero.
 * @record_count: Number of records after the header; at least one.
 */
struct sysfilter_header {
	__le32 magic;
	__le32 checksum;
	__le32 version;
	__le32 header_size;
	__le32 size;
	__le32 arch;
	__le32 flags;
	__le32 record_count;
};

/* A bitmap of the allowed numbers: bit N % 8 of byte N / 8. */
#define SYSFILTER_TYPE_XFILTER		1
/* An array of struct sock_filter, as seccomp() takes it. */
#define SYSFILTER_TYPE_SECCOMP		2

/* What an xfilter does to a call that it lacks. The higher value is stricter. */
#define XFILTER_ACTION_LOG		1
#define XFILTER_ACTION_ERRNO		2
#define XFILTER_ACTION_KILL		3

/* Leave the store-bypass mitigation off, like SECCOMP_FILTER_FLAG_SPEC_ALLOW. */
#define SYSFILTER_FLAG_SPEC_ALLOW	(1U << 0)
/* It allows all but a few calls, so it is no reason to exchange filters. */
#define SYSFILTER_FLAG_DENIAL		(1U << 1)

/*
 * In the data of a program's result. With this bit, the next three name the
 * argument that is at fault, for the log, and only the rest are an errno.
 */
#define SYSFILTER_RET_ARGUMENT		0x8000
#define SYSFILTER_RET_ARGUMENT_SHIFT	12
/* In place of an argument: the caller has another way, so nothing is logged. */
#define SYSFILTER_RET_QUIET		0xf000

/**
 * struct sysfilter_record - one filter, followed by its contents
 * @type: SYSFILTER_TYPE_*.
 * @size: Size of the contents, a multiple of 8. Past a bitmap's end nothing is
 *        allowed.
 * @action: XFILTER_ACTION_*. Zero for a program, which returns its own.
 * @flags: SYSFILTER_FLAG_*.
 */
struct sysfilter_record {
	__le32 type;
	__le32 size;
	__le32 action;
	__le32 flags;
};

/* prctl(PR_SET_XFILTER, bitmap, size, action, flags) installs a manual xfilter. */
#define PR_SET_XFILTER			0x58464c54
/* prctl(PR_SET_DENIAL, instructions, size, 0, 0) installs seccomp-BPF from the next exec on. */
#define PR_SET_DENIAL			0x58444e59
/* prctl(PR_SET_RUNS, files, count, 0, 0) limits what may be executed. */
#define PR_SET_RUNS			0x5852554e

#define SYSWEIR_MAX_RUNS		4096
/* Lists that bind one thread. */
#define SYSWEIR_MAX_RUN_LISTS		16
/* It may run only as the interpreter of a script, or as a dynamic loader. */
#define SYSWEIR_RUN_AS_INTERPRETER	(1U << 0)

/**
 * struct sysweir_run - a file that may be executed
 * @fd: Open on it. O_PATH will do.
 * @flags: SYSWEIR_RUN_*.
 */
struct sysweir_run {
	__s32 fd;
	__u32 flags;
};

/* What lsm_list_modules() calls Sysweir. It is clear of upstream's numbers. */
#define LSM_ID_SYSWEIR			600

/* The type of a violation's audit record. */
#define AUDIT_SYSWEIR			1490

/*
 * Under the flow layer a signal frame holds this many opaque bytes, which the
 * handler must leave alone: in sigcontext.reserved1 on x86-64, and in a record
 * with this magic on arm64.
 */
#define SYSWEIR_TOKEN_SIZE		40
#define SYSWEIR_CONTEXT_MAGIC		0x53575201

#endif /* _UAPI_LINUX_SYSWEIR_H */
