/* wrap.h - replace a function at link time, with the linker's --wrap. */
#pragma once

/* Declares `replacement`, which dntrace then calls, and `original`, which the replacement may. */
#define WRAP(function, original, replacement)                       \
	__typeof__(function) original __asm__("__real_" #function); \
	__typeof__(function) replacement __asm__("__wrap_" #function)
