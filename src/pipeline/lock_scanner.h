/*
 * lock_scanner.h - find out now and then who holds the locks that threads are stuck on.
 *
 * No event tells of a wait that began before the recording, or of a lock that changes hands.
 */
#pragma once

#include "pipeline/state.h"

/*
 * Adds a LockOwner record, all with this `time`, for each thread of each runtime that waits for a
 * lock, and sets `p->next_lock_scan`. Unless `is_last`, a thread is looked at only once it has not
 * run between two scans.
 */
void lock_scanner_scan(struct pipeline *p, uint64_t time, bool is_last);
