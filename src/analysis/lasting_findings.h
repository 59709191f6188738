/* lasting_findings.h - the findings about what will not pass by itself: deadlocks, long waits and
 * leaks. */
#pragma once

#include "analysis/finding_evidence.h"
#include "analysis/finding_writer.h"

/* Appends what `owner`, which holds a lock, was doing, if that is known. */
void finding_put_owner(struct finding_writer *writer, const struct findings *findings,
		       const struct thread *owner);
/* Call it after all the other findings have been added. It replaces those about the waits of a
 * deadlock. */
void lasting_findings_write(struct finding_writer *writer, const struct findings *findings);
