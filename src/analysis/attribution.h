/*
 * attribution.h - decide which frame of a stack is charged with its weight.
 *
 * The terminal, the JSON, the page, the findings and the triggers all take self time from here.
 */
#pragma once

#include "analysis/stack_reason.h"

/* Whether it is managed code from outside .NET's own libraries. */
bool function_is_user_code(const struct function *function);
/* Returns the index of the innermost frame of user code; else of managed code; else 0. */
uint32_t attribution_user_frame(struct stack stack);

/*
 * A CPU sample's self time goes to its leaf. Nothing runs at the leaf of any other stack, which is
 * a label or the means of waiting, allocating or throwing. So an allocation or an exception goes to
 * attribution_user_frame(), and time off the CPU goes to the frame that this returns.
 *
 * That is the innermost frame of user code. If there is none, or if the thread is idle and so no
 * code is to blame, it is the frame that asked for the wait.
 */
uint32_t attribution_waiting_frame(struct stack stack, enum state state,
				   const struct stack_reason *reason);
