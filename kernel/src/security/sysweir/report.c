// SPDX-License-Identifier: GPL-2.0-only
/*
 * Sysweir: what follows a violation, the log line and the kill.
 */
#include <linux/file.h>
#include <linux/mm.h>
#include <linux/moduleparam.h>
#include <linux/nospec.h>
#include <linux/sched/signal.h>
#include <linux/sched/task_stack.h>
#include <linux/seccomp.h>
#include <linux/seq_buf.h>
#include <linux/string_helpers.h>

#include <asm/syscall.h>

#include "arch.h"
#include "backtrace.h"
#include "flow.h"
#include "lsm.h"
#include "modules.h"
#include "report.h"
#include "throttle.h"

#define NAME_SIZE		32
#define PATH_SIZE		160
#define ARGUMENT_FIELDS		" argument=%u value=0x%llx"
#define FIELDS_SIZE		48
#define MODULE_SIZE		64
#define ESCAPED_SIZE(n)		(4 * (n) + 1)

static bool permissive __ro_after_init;
module_param(permissive, bool, 0444);
MODULE_PARM_DESC(permissive, "Log every violation and kill for none");

struct violation {
	const char *layer;
	const char *action;
	/* Negative where there is no system call. */
	s64 nr;
	unsigned long site;
	const char *previous;
	unsigned long previous_site;
	struct sysweir_build_id build_id;
	/* Further fields, each after a space. */
	const char *tail;
};

static const char *const syscall_names[] = {
#include "syscall_names.h"
};

static const char *syscall_name(u32 nr, char buffer[NAME_SIZE])
{
	if (nr < ARRAY_SIZE(syscall_names)) {
		const char *name = syscall_names[array_index_nospec(nr, ARRAY_SIZE(syscall_names))];

		if (name)
			return name;
	}
	snprintf(buffer, NAME_SIZE, "%d", (int)nr);
	return buffer;
}

static const char *previous_name(const struct sysweir_task *task, char buffer[NAME_SIZE])
{
	const struct sysweir_node *node = task->cursor.node;

	if (node->index == SYSWEIR_NODE_START)
		return "start";
	if (node->index == SYSWEIR_NODE_HANDLER)
		return "signal";
	if (node->call == SYSWEIR_CALL_LANDING)
		return "landing";
	return syscall_name(sysweir_last_nr(&task->cursor), buffer);
}

/* The user chose @text: it must not end its quotes or pass for another field. */
static const char *escape(const char *text, char *buffer, size_t size)
{
	int length = string_escape_str(text, buffer, size - 1,
				       ESCAPE_HEX | ESCAPE_NAP | ESCAPE_APPEND, "\"\\ =");

	buffer[min_t(size_t, length, size - 1)] = '\0';
	return buffer;
}

/* Another process of the same program that does the same thing repeats it. */
static bool may_log(bool kill, u32 layer, unsigned long site, unsigned long previous_site, u32 nr)
{
	struct {
		unsigned long site, previous_site;
		u32 layer, nr;
		char comm[TASK_COMM_LEN];
	} key = { site, previous_site, layer, nr };

	get_task_comm(key.comm, current);
	return sysweir_may_log(kill ? SYSWEIR_KILL : SYSWEIR_SURVIVAL, &key, sizeof(key));
}

static noinline_for_stack void log_violation(const struct violation *v)
{
	char comm[TASK_COMM_LEN], escaped_comm[ESCAPED_SIZE(TASK_COMM_LEN)];
	char build_id[2 * BUILD_ID_SIZE_MAX + 1] = "none";
	char number[NAME_SIZE];
	const char *name = number;

	if (v->nr < 0)
		name = "none";
	else if (sysweir_is_compat_entry())
		snprintf(number, sizeof(number), "compat:%d", (int)v->nr);
	else
		name = syscall_name(v->nr, number);
	if (v->build_id.size)
		*bin2hex(build_id, v->build_id.bytes, v->build_id.size) = '\0';
	get_task_comm(comm, current);
	escape(comm, escaped_comm, sizeof(escaped_comm));

	sysweir_log("violation layer=%s action=%s pid=%d comm=\"%s\" syscall=%s site=0x%lx previous=%s previous_site=0x%lx build_id=%s%s",
		    v->layer, v->action, task_tgid_nr(current), escaped_comm, name, v->site,
		    v->previous, v->previous_site, build_id, v->tail);
}

/* Threads may violate at once. Only the first speaks for the process. */
static bool first_to_kill(void)
{
	/* Only the task itself changes it. */
	struct sighand_struct *sighand = unrcu_pointer(current->sighand);
	struct sigaction *action = &sighand->action[SIGSYS - 1].sa;
	bool first;

	spin_lock_irq(&sighand->siglock);
	first = !(action->sa_flags & SA_IMMUTABLE);
	action->sa_handler = SIG_DFL;
	action->sa_flags |= SA_IMMUTABLE;
	spin_unlock_irq(&sighand->siglock);
	return first;
}

static void kill_process(void)
{
	sigset_t others;

	/* No handler may run first, and block SIGSYS while it does. */
	siginitsetinv(&others, sigmask(SIGSYS));
	set_current_blocked(&others);
	force_exit_sig(SIGSYS);
}

/* Takes over the reference to @file, which may be NULL. */
static noinline_for_stack void add_path(struct seq_buf *tail, const char *key, struct file *file)
{
	char buffer[PATH_SIZE], escaped[PATH_SIZE];
	const char *path = file ? file_path(file, buffer, sizeof(buffer)) : "";

	seq_buf_printf(tail, " %s=\"%s\"", key,
		       escape(IS_ERR(path) ? "" : path, escaped, sizeof(escaped)));
	if (file)
		fput(file);
}

/* Return: @site as the file that holds it has it. A library is named under @key. */
static noinline_for_stack unsigned long add_module(struct seq_buf *tail, const char *key,
						   unsigned long site)
{
	const struct sysweir_flow *flow = current->sysweir.flow;
	const struct sysflow_module *module = sysweir_module_at(flow, site);
	char escaped[MODULE_SIZE];

	if (!module)
		return flow->modules ? site & ~SYSWEIR_SITE_STRAY : site;
	if (module->address)
		seq_buf_printf(tail, " %s=\"%s\"", key,
			       escape(kbasename(sysflow_names(flow->modules) + le32_to_cpu(module->name)),
				      escaped, sizeof(escaped)));
	return (site & ~SYSWEIR_SITE_FAR) - le32_to_cpu(module->address);
}

bool sysweir_may_kill(const struct sysweir_flow *flow)
{
	return !permissive && (flow->layers & ~flow->log_layers);
}

/* Each of @fields comes after a space. */
static bool report_policy_violation(u32 layer, const char *name, unsigned long site, s64 nr,
				    const char *fields)
{
	DECLARE_SEQ_BUF(tail, PATH_SIZE + 2 * (MODULE_SIZE + NAME_SIZE) + FIELDS_SIZE +
			      SYSWEIR_BACKTRACE_SIZE);
	const struct sysweir_task *task = &current->sysweir;
	unsigned long previous_site = sysweir_last_site(&task->cursor);
	bool kill = !permissive && !(task->flow->log_layers & layer);
	char previous[NAME_SIZE];
	struct violation violation = {
		.layer = name,
		.action = kill ? "kill" : "log",
		.nr = nr,
		.previous = previous_name(task, previous),
		.build_id = task->flow->build_id,
	};

	if ((!kill || first_to_kill()) && may_log(kill, layer, site, previous_site, nr)) {
		violation.site = add_module(&tail, "library", site);
		violation.previous_site = add_module(&tail, "previous_library", previous_site);
		seq_buf_puts(&tail, fields);
		sysweir_add_backtrace(&tail, sysweir_blob(current)->load_bias);
		add_path(&tail, "exe", get_mm_exe_file(current->mm));
		violation.tail = seq_buf_str(&tail);
		log_violation(&violation);
	}
	if (kill)
		kill_process();
	return !kill;
}

/**
 * sysweir_violation() - report that the current thread broke origin or flow
 * @layer: The SYSWEIR_LAYER_* that it broke.
 * @site: The instruction, as sysweir_site_of() gives it.
 * @nr: The system call.
 *
 * Return: true if the layer only logs, false if the process is now dying.
 */
bool sysweir_violation(u32 layer, unsigned long site, u32 nr)
{
	return report_policy_violation(layer, layer == SYSWEIR_LAYER_ORIGIN ? "origin" : "flow",
				       site, nr, "");
}

/* Likewise for an argument that its state's rules do not allow. */
bool sysweir_argument_violation(unsigned long site, u32 nr, u32 argument, u64 value)
{
	char fields[FIELDS_SIZE];

	snprintf(fields, sizeof(fields), ARGUMENT_FIELDS, argument, value);
	return report_policy_violation(SYSWEIR_LAYER_ORIGIN, "origin", site, nr, fields);
}

/* Likewise for cfi. @check says where it was seen, and @nr is negative outside a call. */
bool sysweir_cfi_violation(const char *check, unsigned long site, s64 nr)
{
	char fields[FIELDS_SIZE];

	snprintf(fields, sizeof(fields), " check=%s", check);
	return report_policy_violation(SYSWEIR_LAYER_CFI, "cfi", site, nr, fields);
}

static noinline_for_stack void add_set_details(struct seq_buf *tail, int argument)
{
	unsigned long arguments[SYSWEIR_ARGUMENTS], in_file = current->mm->start_code;
	struct sysweir_build_id ignored;
	struct file *program;

	syscall_get_arguments(current, current_pt_regs(), arguments);
	if (argument >= 0 && argument < SYSWEIR_ARGUMENTS)
		seq_buf_printf(tail, ARGUMENT_FIELDS, argument,
			       (u64)arguments[array_index_nospec(argument, SYSWEIR_ARGUMENTS)]);
	program = sysweir_elf_locate(&in_file, &ignored);
	if (program) {
		sysweir_add_backtrace(tail, current->mm->start_code - in_file);
		fput(program);
	}
}

/* A filter covers libraries too, so the line names the file that holds the site. */
static void log_set_violation(const char *action, const char *source, unsigned long ip, u32 nr,
			      int argument)
{
	DECLARE_SEQ_BUF(tail, 2 * (PATH_SIZE + NAME_SIZE) + FIELDS_SIZE + SYSWEIR_BACKTRACE_SIZE);
	s64 last_call = current->sysweir.last_call;
	char previous[NAME_SIZE];
	struct violation violation = {
		.layer = "set",
		.action = action,
		.nr = nr,
		.site = ip,
		.previous = last_call < 0 ? "start" : syscall_name(last_call, previous),
	};

	seq_buf_printf(&tail, " filter=%s", source);
	add_path(&tail, "file", sysweir_elf_locate(&violation.site, &violation.build_id));
	add_set_details(&tail, argument);
	add_path(&tail, "exe", get_mm_exe_file(current->mm));
	violation.tail = seq_buf_str(&tail);
	log_violation(&violation);
}

/**
 * sysweir_set_violation() - report that a filter does not allow a call
 * @action: The filter's SECCOMP_RET_* action.
 * @source: The name of that kind of filter.
 * @ip: The address of the instruction.
 * @nr: The system call.
 * @argument: The one that the filter finds fault with, or -1.
 *
 * Return: the action that holds. If it is a kill, the process is now dying.
 */
u32 sysweir_set_violation(u32 action, const char *source, unsigned long ip, u32 nr, int argument)
{
	const char *name = "kill";
	bool kill;

	if (permissive)
		action = SECCOMP_RET_LOG;
	if (action == SECCOMP_RET_LOG)
		name = "log";
	else if (action == SECCOMP_RET_ERRNO)
		name = "errno";
	else if (action == SECCOMP_RET_TRAP)
		name = "trap";
	else
		action = SECCOMP_RET_KILL_PROCESS;

	kill = action == SECCOMP_RET_KILL_PROCESS;
	/* The rest of the address differs from one run to the next. */
	if ((!kill || first_to_kill()) && may_log(kill, 0, offset_in_page(ip), 0, nr))
		log_set_violation(name, source, ip, nr, argument);
	if (kill)
		kill_process();
	return action;
}

static void report_file(const char *verdict, const char *path, const char *why)
{
	char name[ESCAPED_SIZE(64)];

	if (sysweir_may_log(SYSWEIR_REFUSAL, path, strlen(path)))
		pr_warn("sysweir: %s pid=%d file=\"%s\" reason=\"%s\"\n", verdict,
			task_tgid_nr(current), escape(kbasename(path), name, sizeof(name)), why);
}

/* @file is NULL for anonymous memory. */
static void report_open_file(const char *verdict, struct file *file, const char *why)
{
	struct name_snapshot name;

	if (!file)
		return report_file(verdict, "", why);
	take_dentry_name_snapshot(&name, file->f_path.dentry);
	report_file(verdict, name.name.name, why);
	release_dentry_name_snapshot(&name);
}

void sysweir_report_refusal(const char *path, const char *why)
{
	report_file("refused", path, why);
}

/* Return: the error for executing @file, or for mapping it to that end. */
int sysweir_refuse_file(struct file *file, const char *why)
{
	report_open_file("refused", file, why);
	return -EACCES;
}

/* It would be refused, but every layer only logs. */
void sysweir_report_admission(struct file *file, const char *why)
{
	report_open_file("admitted", file, why);
}
