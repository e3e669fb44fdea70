// SPDX-License-Identifier: GPL-2.0-only
/*
 * Sysweir: bounds what goes to the kernel's log and to audit.
 *
 * A program that survives a violation mostly repeats it. Repeats and news have
 * separate limits, so such a flood hides nothing else. What is dropped is
 * counted, and the count is logged before the next line or soon without one.
 */
#include <linux/audit.h>
#include <linux/once.h>
#include <linux/random.h>
#include <linux/ratelimit.h>
#include <linux/siphash.h>
#include <linux/workqueue.h>
#include <uapi/linux/sysweir.h>

#include "throttle.h"

#define REPEATS_PER_INTERVAL	100
#define NEWS_PER_INTERVAL	400
#define REMEMBERED		4096

/* The flag keeps the limit from logging a count of its own. */
#define LIMIT(name, burst) \
	RATELIMIT_STATE_INIT_FLAGS(name, DEFAULT_RATELIMIT_INTERVAL, burst, RATELIMIT_MSG_ON_RELEASE)
#define LIMITS(event) {							\
	.repeats = LIMIT(limits[event].repeats, REPEATS_PER_INTERVAL),	\
	.news = LIMIT(limits[event].news, NEWS_PER_INTERVAL),		\
}

static struct {
	struct ratelimit_state repeats, news;
} limits[SYSWEIR_EVENTS] = {
	[SYSWEIR_KILL] = LIMITS(SYSWEIR_KILL),
	[SYSWEIR_SURVIVAL] = LIMITS(SYSWEIR_SURVIVAL),
	[SYSWEIR_REFUSAL] = LIMITS(SYSWEIR_REFUSAL),
};

/* Hashes of what has been logged. One that is overwritten is only news again. */
static u32 logged[REMEMBERED];
static atomic_long_t dropped;

void sysweir_log(const char *format, ...)
{
	va_list args;
	struct va_format line = { .fmt = format, .va = &args };

	va_start(args, format);
	pr_warn("sysweir: %pV\n", &line);
	if (audit_enabled)
		audit_log(audit_context(), GFP_KERNEL, AUDIT_SYSWEIR, "sysweir: %pV", &line);
	va_end(args);
}

static void log_dropped(struct work_struct *work)
{
	long count = atomic_long_xchg(&dropped, 0);

	if (count)
		sysweir_log("dropped lines=%ld", count);
}

static DECLARE_DELAYED_WORK(dropped_work, log_dropped);

/**
 * sysweir_may_log() - decide whether an event gets its line
 * @event: Its kind.
 * @key: Bytes that are the same for its repeats.
 * @size: Their number.
 *
 * Return: true if the caller is to log it. Otherwise it has been counted.
 */
bool sysweir_may_log(enum sysweir_event event, const void *key, size_t size)
{
	static siphash_aligned_key_t secret;
	u64 hash;
	u32 *slot;

	get_random_once(&secret, sizeof(secret));
	hash = siphash(key, size, &secret) + event;
	slot = &logged[hash % REMEMBERED];
	if (!__ratelimit(READ_ONCE(*slot) == upper_32_bits(hash) ? &limits[event].repeats :
								   &limits[event].news)) {
		if (atomic_long_inc_return(&dropped) == 1)
			schedule_delayed_work(&dropped_work, HZ);
		return false;
	}
	WRITE_ONCE(*slot, upper_32_bits(hash));
	log_dropped(NULL);
	return true;
}
