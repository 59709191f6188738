/*
 * attribution.h - decide which frame of a stack is charged with its weight.
 *
 * The terminal, the JSON, the page, the findings and the triggers all take self time from here.
 */
#pragma once

#include "analysis/stack_reason.h"

/* Whether `function` is managed code from outside .NET's own and other common libraries. */
bool function_is_user_code(const struct function *function);
/* Whether the frame is the method that ASP.NET Core generates to call an endpoint's handler. */
bool frame_is_endpoint_stub(struct stack stack, uint32_t index);
/* Whether `function` is the stub of the async method whose body is `callee`. */
bool function_starts_state_machine(const struct function *function, const struct function *callee);
/*
 * Returns how many frames, from the leaf, belong to the code that is running. Any further ones have
 * only completed the task that this code awaited.
 */
uint32_t attribution_own_depth(struct stack stack);
/*
 * Returns the index of the innermost frame of user code; else of managed code; else 0. User code
 * that has only completed a task does not count for the continuations that run on top of it.
 */
uint32_t attribution_user_frame(struct stack stack);

/*
 * Returns the index of the frame whose line is charged: the innermost that has one. Without any, it
 * is the innermost frame of user code, or else `self`.
 */
uint32_t attribution_line_frame(struct stack stack, uint32_t self);
/*
 * Returns the index of the frame that is charged with time off the CPU: the innermost frame of user
 * code. If there is none, or if the thread is idle and so no code is to blame, it is the frame that
 * asked for the wait.
 *
 * Only a CPU sample is charged to its leaf. The leaf of any other stack is a label, or the code
 * that implements a wait, an allocation or a throw. Allocations, exceptions and other events are
 * charged to attribution_user_frame().
 */
uint32_t attribution_waiting_frame(struct stack stack, enum state state,
				   const struct stack_reason *reason);
