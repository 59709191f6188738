/*
 * inlining_gate.h - keep the JIT from inlining while ReJIT is being requested.
 *
 * .NET 8 crashes or deadlocks if ReJIT is requested for a method between the JIT's decision to
 * inline it and the JIT's report that it has (dotnet/runtime issue 95653). A request covers callers
 * that we cannot know beforehand, so it has to wait for a moment at which no compilation has made
 * any such decision.
 */
#pragma once

#include <stdbool.h>

/* Call this after turning on the JIT's callbacks. It returns false if no such moment comes. */
bool inlining_gate_close(void);
/* It does nothing if the gate is open. */
void inlining_gate_open(void);
/* Forgets the compilations that are under way. Call it before turning on the JIT's callbacks. */
void inlining_gate_reset(void);

/*
 * For the callback that asks whether to inline. It waits while the gate is closed. It returns false
 * if the runtime's own checks may be out of date.
 */
bool inlining_gate_pass(void);
/* For the callbacks at the end of a compilation. */
void inlining_gate_leave(void);
