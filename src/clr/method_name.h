/* method_name.h - the runtime's description of a method, turned into what its author wrote. */
#pragma once

#include <stdbool.h>

/*
 * Returns a method's readable name. For example, "Shop.Cart`1[System.Int32]", "Add" and "instance
 * void (!0,class System.String)" give "Shop.Cart<int>.Add(int, string)". docs/stacks.md has the
 * rules. The caller frees the result.
 */
char *clr_method_name(const char *type, const char *method, const char *signature);
/* Whether it is the MoveNext that the compiler has made of an async method or an iterator. */
bool clr_is_state_machine(const char *type, const char *method);
/* Returns a type's readable name, which the caller frees. */
char *clr_type_name(const char *type);
