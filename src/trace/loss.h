/*
 * loss.h - the values of a Lost record's field Source, which say what kind of record is missing.
 *
 * Traces store them and the model acts on them, so do not change one.
 */
#pragma once

#define LOST_TASKS "mappings and threads"
#define LOST_SWITCHES "context switches"
#define LOST_WAKEUPS "wake-ups (of any process)"
#define LOST_SAMPLES "CPU samples"
#define LOST_SAMPLING_PAUSES "pauses in sampling (kernel.perf_event_max_sample_rate)"
#define LOST_SWITCH_STACKS "stacks of context switches"
/* The next two include the runtime's events when user_events carries those. */
#define LOST_PERF_EVENTS "perf events"
#define LOST_PLAIN_PERF_EVENTS "perf events without stacks"
#define LOST_RUNTIME_EVENTS "runtime events"
#define LOST_METHOD_NAMES "method names"
/* Another tool's trace does not say what it has lost. */
#define LOST_ANY_EVENTS "events"
