/*
 * enter() and leave() are called with the managed calling convention, which for integers is the
 * native one. That saves the transition of a P/Invoke, but a collection has to wait for them, so
 * they must not block or call the runtime. report() does call it, and so is a real P/Invoke.
 */
#include "profiler/probes.h"

#include <errno.h>
#include <sched.h>

#include "base/clock.h"
#include "base/text.h"
#include "clr/slow_call.h"

#define MAX_NAME_UNITS 512

/* A key is the number of its run << 32 | the method's index << 1 | PROBE_THREW. */
static _Atomic uint32_t live_run; /* 0 while there is none */
static uint32_t last_run;
static struct probes_memory *shared;
static uint64_t slower_than;
static _Atomic uint64_t budget_second, budget_used;

static struct object *runtime;
static uintptr_t slow_call_event;
/* By method index, in UTF-16. A late report() may read a name at any time, so none is freed. */
static char16_t *names[MAX_PROBED_METHODS];

static uint32_t method_of(uint64_t key)
{
	return (uint32_t)key >> 1;
}

/* Code of an earlier run goes on for as long as its frame is on a stack. */
static struct probe_counters *counters_of(uint64_t key)
{
	uint32_t method = method_of(key);

	if (key >> 32 != atomic_load_explicit(&live_run, memory_order_acquire))
		return NULL;
	return &shared->counters[probes_first_shard(method) +
				 ((uint32_t)sched_getcpu() & (probes_shard_count(method) - 1))];
}

static void add(_Atomic uint64_t *counter, uint64_t amount)
{
	atomic_fetch_add_explicit(counter, amount, memory_order_relaxed);
}

static uint64_t probe_enter(uint64_t key)
{
	struct probe_counters *counters = counters_of(key);

	if (!counters)
		return 0;
	add(&counters->entered, 1);
	return clock_now();
}

static bool may_report(uint64_t now)
{
	if (atomic_exchange(&budget_second, now / SECOND) != now / SECOND)
		budget_used = 0;
	return budget_used++ < MAX_SLOW_CALLS_PER_SECOND;
}

/* Returns the call's duration if it is to be reported, and otherwise 0. */
static uint64_t probe_leave(uint64_t key, uint64_t start)
{
	uint64_t now = clock_now(), ns = now - start;
	struct probe_counters *counters = counters_of(key);

	if (!counters || !start)
		return 0;
	add(&counters->buckets[latency_bucket(ns)], 1);
	add(&counters->total_ns, ns);
	if (key & PROBE_THREW)
		add(&counters->exceptions, 1);
	for (uint64_t max = counters->max_ns;
	     ns > max && !atomic_compare_exchange_weak(&counters->max_ns, &max, ns);)
		;
	if (!slower_than || ns < slower_than)
		return 0;
	add(&counters->slow_calls, 1);
	if (slow_call_event && may_report(now))
		return ns;
	add(&counters->unreported_slow_calls, 1);
	return 0;
}

static void probe_report(uint64_t key, uint64_t start, uint64_t ns)
{
	const char16_t *name = names[method_of(key)];
	uint32_t units = 0, threw = key & PROBE_THREW;
	int saved_errno = errno; /* The caller of the method may be about to read it. */

	while (units < MAX_NAME_UNITS - 1 && name[units])
		units++;

	uint64_t since_start = clock_now() - start;
	struct event_data fields[] = { { name, (units + 1) * sizeof(*name), 0 },
				       { &ns, sizeof(ns), 0 },
				       { &since_start, sizeof(since_start), 0 },
				       { &threw, sizeof(threw), 0 } };

	CALL(runtime, EventPipeWriteEvent, slow_call_event, ARRAY_SIZE(fields), fields, NULL, NULL);
	errno = saved_errno;
}

void probes_init(struct object *info)
{
	static const struct event_field fields[] = { { EVENT_STRING, 0, u"Method" },
						     { EVENT_UINT64, 0, u"DurationNs" },
						     { EVENT_UINT64, 0, u"SinceStartNs" },
						     { EVENT_BOOLEAN, 0, u"Threw" } };
	uintptr_t provider;

	runtime = info;
	if (CALL(info, EventPipeCreateProvider, u"" SLOW_CALL_PROVIDER, &provider) < 0 ||
	    CALL(info, EventPipeDefineEvent, provider, u"SlowCall", SLOW_CALL_EVENT, 0, 0,
		 EVENT_INFORMATIONAL, 0, true, ARRAY_SIZE(fields), fields, &slow_call_event) < 0)
		slow_call_event = 0;
}

void probes_start(struct probes_memory *memory)
{
	shared = memory;
	slower_than = memory->slower_than;
	live_run = ++last_run;
}

void probes_stop(void)
{
	live_run = 0;
}

hresult probes_for_module(struct object *emit, struct il_probes *ret)
{
	enum { MANAGED = 0, CDECL = 1, VOID = 0x01, INT64 = 0x0a };
	/* Each has its calling convention, the number of parameters, the result and the parameters.
	 */
	static const uint8_t enter[] = { MANAGED, 1, INT64, INT64 },
			     leave[] = { MANAGED, 2, INT64, INT64, INT64 },
			     report[] = { CDECL, 3, VOID, INT64, INT64, INT64 };

	*ret = (struct il_probes){ .enter.address = (uintptr_t)probe_enter,
				   .leave.address = (uintptr_t)probe_leave,
				   .report.address = slower_than ? (uintptr_t)probe_report : 0 };

	hresult result =
		CALL(emit, GetTokenFromSig, enter, sizeof(enter), &ret->enter.signature_token);

	if (result >= 0)
		result = CALL(emit, GetTokenFromSig, leave, sizeof(leave),
			      &ret->leave.signature_token);
	return result < 0 ? result :
			    CALL(emit, GetTokenFromSig, report, sizeof(report),
				 &ret->report.signature_token);
}

uint64_t probes_key(uint32_t method, const char *name)
{
	if (slower_than) {
		auto_vec struct buf wide = { 0 };

		names[method] = names[method] ?: xcalloc(MAX_NAME_UNITS, sizeof(char16_t));
		text_to_wide(&wide, name);
		memcpy(names[method], wide.at,
		       MIN(wide.len, (MAX_NAME_UNITS - 1) * sizeof(char16_t)));
	}
	return (uint64_t)last_run << 32 | method << 1;
}
