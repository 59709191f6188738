/* method_name.h - the runtime's description of a method, turned into what its author wrote. */
#pragma once

/*
 * "Shop.Cart`1[System.Int32]", "Add" and "instance void  (!0,class System.String)" give
 * "Shop.Cart<int>.Add(int, string)". docs/stacks.md has the rules. The caller frees the result.
 */
char *managed_name(const char *type, const char *method, const char *signature);
/* The same for a type alone. */
char *managed_type_name(const char *type);
