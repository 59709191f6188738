/*
 * await_windows.h - decide when to ask a process for the stacks of its awaits, which give their
 * lines.
 *
 * A stack costs the process many times what the rest of an await's events do. So a quiet process is
 * asked all the time, and a busy one for a moment every few seconds.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct await_windows {
	uint64_t next; /* when await_windows_update() is due */
	bool is_open;

	uint64_t events; /* The caller counts the events of await sites here. */
	uint64_t since, closed_until;
};

struct await_windows await_windows_begin(uint64_t now, bool is_open);

/* Updates `is_open`, if that is due. */
void await_windows_update(struct await_windows *windows, uint64_t now);
