/* format.h - the constants of NetTrace, and of our use of it (docs/trace-format.md). */
#pragma once

#define NETTRACE_MAGIC "Nettrace"

enum block_kind {
	BLOCK_END,
	BLOCK_TRACE,
	BLOCK_EVENTS,
	BLOCK_METADATA,
	BLOCK_SEQUENCE_POINT,
	BLOCK_STACKS,
	BLOCK_THREADS,
	BLOCK_REMOVE_THREADS,
	BLOCK_LABELS,
};

/* Which items a compressed event row has. The others keep their value from the row before. */
enum row_flag {
	ROW_METADATA = 0x01,
	ROW_SEQUENCE = 0x02,
	ROW_THREAD = 0x04,
	ROW_STACK = 0x08,
	ROW_LABELS = 0x10, /* before version 6: an activity id */
	ROW_RELATED_ACTIVITY = 0x20,
	ROW_SORTED = 0x40,
	ROW_SIZE = 0x80,
};

enum metadata_option {
	OPTION_OPCODE = 1,
	OPTION_KEYWORDS = 3,
	OPTION_MESSAGE,
	OPTION_DESCRIPTION,
	OPTION_KEY_VALUE,
	OPTION_PROVIDER_GUID,
	OPTION_LEVEL,
	OPTION_VERSION,
};

enum thread_item { THREAD_NAME = 1, THREAD_PID, THREAD_TID, THREAD_KEY_VALUE };

enum label_tag {
	LABEL_ACTIVITY = 1,
	LABEL_RELATED_ACTIVITY,
	LABEL_TRACE_ID,
	LABEL_SPAN_ID,
	LABEL_STRING,
	LABEL_NUMBER,
	LABEL_OPCODE,
	LABEL_KEYWORDS,
	LABEL_LEVEL,
	LABEL_VERSION,
	LABEL_LAST = 0x80,
};

enum { FORGET_THREADS = 1, FORGET_METADATA = 2 };

#define EVENT_BLOCK_HEADER_SIZE 20

#define SYSTEM_PROVIDER "Universal.System"
#define EVENTS_PROVIDER "Universal.Events"

enum system_event {
	SYSTEM_EXISTING_PROCESS,
	SYSTEM_PROCESS_CREATE,
	SYSTEM_PROCESS_EXIT,
	SYSTEM_MAPPING,
	SYSTEM_SYMBOL,
	SYSTEM_MAPPING_METADATA,
};

/* Events of provider Dntrace that exist in files only, and never reach a sink. */
enum { FILE_EVENT_MODULE = 1000, FILE_EVENT_SAMPLE_PERIOD };

/* The trace block's key for the version of our conventions, and that version. */
#define FORMAT_KEY "DntraceFormat"
#define FORMAT_VERSION 1
#define TRUE_TIME_LABEL "TrueTime"
#define TRACEPOINT_FORMAT_KEY "TracepointFormat"

/*
 * Stacks hold made-up addresses, above any real ones. Each module has a span. Its lower half holds
 * frames at their offset in the image, its upper half frames that have only a name.
 */
#define MODULE_BASE (1UL << 48)
#define MODULE_SPAN (1UL << 32)
#define NAMED_HALF (MODULE_SPAN / 2)
