/*
 * provider_names.h - the names of .NET's own providers, and why a provider may give no events.
 *
 * A runtime accepts any name without complaint, and enables a provider only if the name is exact,
 * letter case included. So a mistake shows only as a lack of events.
 */
#pragma once

#include "config/provider_spec.h"

/* Returns the exact name of the provider of .NET's that `name` is in any letter case, or NULL. */
const char *provider_known_name(const char *name);
/*
 * Returns sentences that say that `provider` gave no events, with the likely cause. The caller
 * frees them. It returns NULL for a provider whose events a trace does not keep under its name.
 */
char *provider_explain_silence(const struct provider_spec *provider);
