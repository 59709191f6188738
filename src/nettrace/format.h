/*
 * format.h - the constants of NetTrace, and of our use of it (docs/trace-format.md).
 *
 * Traces store these values, so do not change or reuse one.
 */
#pragma once

#define NETTRACE_MAGIC "Nettrace"

enum block_kind {
	BLOCK_END = 0,
	BLOCK_TRACE = 1,
	BLOCK_EVENTS = 2,
	BLOCK_METADATA = 3,
	BLOCK_SEQUENCE_POINT = 4,
	BLOCK_STACKS = 5,
	BLOCK_THREADS = 6,
	BLOCK_REMOVE_THREADS = 7,
	BLOCK_LABELS = 8,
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
	OPTION_MESSAGE = 4,
	OPTION_DESCRIPTION = 5,
	OPTION_KEY_VALUE = 6,
	OPTION_PROVIDER_GUID = 7,
	OPTION_LEVEL = 8,
	OPTION_VERSION = 9,
};

enum thread_item {
	THREAD_NAME = 1,
	THREAD_PID = 2,
	THREAD_TID = 3,
	THREAD_KEY_VALUE = 4,
};

enum label_tag {
	LABEL_ACTIVITY = 1,
	LABEL_RELATED_ACTIVITY = 2,
	LABEL_TRACE_ID = 3,
	LABEL_SPAN_ID = 4,
	LABEL_STRING = 5,
	LABEL_NUMBER = 6,
	LABEL_OPCODE = 7,
	LABEL_KEYWORDS = 8,
	LABEL_LEVEL = 9,
	LABEL_VERSION = 10,
	LABEL_LAST = 0x80,
};

enum { FORGET_THREADS = 1, FORGET_METADATA = 2 };

#define EVENT_BLOCK_HEADER_SIZE 20

#define SYSTEM_PROVIDER "Universal.System"
#define EVENTS_PROVIDER "Universal.Events"

enum system_event {
	SYSTEM_EXISTING_PROCESS = 0,
	SYSTEM_PROCESS_CREATE = 1,
	SYSTEM_PROCESS_EXIT = 2,
	SYSTEM_MAPPING = 3,
	SYSTEM_SYMBOL = 4,
	SYSTEM_MAPPING_METADATA = 5,
};

/* Events of provider Dntrace that exist in files only, and never reach a sink. */
enum {
	FILE_EVENT_MODULE = 1000,
	FILE_EVENT_SAMPLE_PERIOD = 1001,
	FILE_EVENT_FUNCTION = 1002,
	FILE_EVENT_PDB = 1003,
	FILE_EVENT_DOCUMENT = 1004,
	FILE_EVENT_LOCATION = 1005,
};

/* The trace block's key for the version of our conventions, and that version. */
#define FORMAT_KEY "DntraceFormat"
#define FORMAT_VERSION 2
#define TRUE_TIME_LABEL "TrueTime"
#define TRACEPOINT_FORMAT_KEY "TracepointFormat"

/*
 * Stacks in a file hold synthetic addresses, above any real ones. Each module gets MODULE_SPAN of
 * them. The lower half has functions at their offset in the image, and the upper half has functions
 * that have only a name.
 */
#define MODULE_BASE (1UL << 48)
#define MODULE_SPAN (1UL << 32)
#define NAMED_HALF (MODULE_SPAN / 2)
/* A function in the upper half has this many addresses, for itself and its locations. */
#define FUNCTION_SPAN 1024UL
