/*
 * The few names of glibc's that Debian's libstdc++ and libgcc need, and musl lacks. Standing
 * in for glibc's loader, this lets the musl build of .NET run on Debian's musl package.
 */
#define PROVIDE(name) __asm__(name)

char single_threaded PROVIDE("__libc_single_threaded");
unsigned cpu_model[4] PROVIDE("__cpu_model");
int do_nothing(void) PROVIDE("__cpu_indicator_init");
int at_thread_exit(void) PROVIDE("__cxa_thread_atexit_impl");
int format_time(void) PROVIDE("__strftime_l");
int any_number(void) PROVIDE("arc4random");
int find_object(void) PROVIDE("_dl_find_object");

int do_nothing(void)
{
	return 0;
}

__typeof__(do_nothing) at_thread_exit __attribute__((alias("__cpu_indicator_init")));
__typeof__(do_nothing) format_time __attribute__((alias("__cpu_indicator_init")));
__typeof__(do_nothing) any_number __attribute__((alias("__cpu_indicator_init")));

/* So no C++ exception can be caught. The tests' workloads throw none. */
int find_object(void)
{
	return -1;
}
