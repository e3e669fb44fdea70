// SPDX-License-Identifier: GPL-2.0-only
/*
 * Sysweir: what follows a violation, the log line and the kill.
 */
#define pr_fmt(fmt) "sysweir: " fmt

#include <linux/audit.h>
#include <linux/moduleparam.h>
#include <linux/nospec.h>
#include <linux/ratelimit.h>
#include <linux/sched/signal.h>
#include <linux/string_helpers.h>

#include "arch.h"
#include "flow.h"
#include "report.h"

#define LINES_PER_INTERVAL	100
#define NAME_SIZE		32
#define LINE_SIZE		384
#define ESCAPED_SIZE(n)		(4 * (n) + 1)

static bool permissive __ro_after_init;
module_param(permissive, bool, 0444);
MODULE_PARM_DESC(permissive, "Log every violation and kill for none");

/* Apart, so that a flood of bad files cannot hide a violation. */
static DEFINE_RATELIMIT_STATE(violation_limit, DEFAULT_RATELIMIT_INTERVAL, LINES_PER_INTERVAL);
static DEFINE_RATELIMIT_STATE(refusal_limit, DEFAULT_RATELIMIT_INTERVAL, LINES_PER_INTERVAL);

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

	if (node == &task->flow->nodes[SYSWEIR_NODE_START])
		return "start";
	if (node == &task->flow->nodes[SYSWEIR_NODE_HANDLER])
		return "signal";
	if (node->call == SYSWEIR_CALL_LANDING)
		return "landing";
	return syscall_name(task->cursor.nr, buffer);
}

/* The user chose @text: it must not end its quotes or pass for another field. */
static const char *escape(const char *text, char *buffer, size_t size)
{
	int length = string_escape_str(text, buffer, size - 1,
				       ESCAPE_HEX | ESCAPE_NAP | ESCAPE_APPEND, "\"\\ =");

	buffer[min_t(size_t, length, size - 1)] = '\0';
	return buffer;
}

static void log_violation(u32 layer, bool kill, unsigned long site, u32 nr)
{
	const struct sysweir_task *task = &current->sysweir;
	char comm[TASK_COMM_LEN], escaped_comm[ESCAPED_SIZE(TASK_COMM_LEN)];
	char number[NAME_SIZE], previous[NAME_SIZE];
	char build_id[2 * BUILD_ID_SIZE_MAX + 1] = "none";
	const char *name = number;
	char line[LINE_SIZE];

	if (sysweir_arch_compat_entry())
		snprintf(number, sizeof(number), "compat:%d", (int)nr);
	else
		name = syscall_name(nr, number);
	if (task->flow->build_id_size)
		*bin2hex(build_id, task->flow->build_id, task->flow->build_id_size) = '\0';
	get_task_comm(comm, current);

	snprintf(line, sizeof(line),
		 "violation layer=%s action=%s pid=%d comm=\"%s\" syscall=%s site=0x%lx previous=%s previous_site=0x%lx build_id=%s",
		 layer == SYSWEIR_LAYER_ORIGIN ? "origin" : "flow", kill ? "kill" : "log",
		 task_tgid_nr(current), escape(comm, escaped_comm, sizeof(escaped_comm)),
		 name, site, previous_name(task, previous), task->cursor.site, build_id);

	if (__ratelimit(&violation_limit))
		pr_warn("%s\n", line);
	if (audit_enabled)
		audit_log(audit_context(), GFP_KERNEL, AUDIT_SYSWEIR, "sysweir: %s", line);
}

/* Threads may violate at once. Only the first speaks for the process. */
static bool first_to_kill(void)
{
	struct sighand_struct *sighand = current->sighand;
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

/**
 * sysweir_violation() - report that the current thread broke its policy
 * @layer: The SYSWEIR_LAYER_* that it broke.
 * @site: The instruction, relative to the load base.
 * @nr: The system call.
 *
 * Return: true if the layer only logs, false if the process is now dying.
 */
bool sysweir_violation(u32 layer, unsigned long site, u32 nr)
{
	bool kill = !permissive && !(current->sysweir.flow->log_layers & layer);

	if (!kill || first_to_kill())
		log_violation(layer, kill, site, nr);
	if (kill)
		kill_process();
	return !kill;
}

void sysweir_report_refusal(const char *path, const char *why)
{
	char name[ESCAPED_SIZE(64)];

	if (__ratelimit(&refusal_limit))
		pr_warn("refused pid=%d file=\"%s\" reason=\"%s\"\n", task_tgid_nr(current),
			escape(kbasename(path), name, sizeof(name)), why);
}
