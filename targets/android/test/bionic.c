/* Lets the x86-64 libraries of onnxruntime-android load on glibc. They ask for each C function as
 * NAME@LIBC. These are the ones that glibc lacks or defines otherwise; published.py forwards the rest. */
#define _GNU_SOURCE
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define BIONIC(name) __attribute__((symver(#name "@LIBC")))

BIONIC(__errno) int *bionic_errno(void) { return &errno; }
BIONIC(__strlen_chk) size_t bionic_strlen(const char *text) { return strlen(text); }
BIONIC(__system_property_get) int bionic_property(const char *name, char *value) {
    (void)name;
    return *value = 0;
}

BIONIC(stdin) FILE *bionic_stdin;
BIONIC(stdout) FILE *bionic_stdout;
BIONIC(stderr) FILE *bionic_stderr;
__attribute__((constructor)) static void open_streams(void) {
    bionic_stdin = stdin, bionic_stdout = stdout, bionic_stderr = stderr;
}

/* Older code names the three streams by their places in this array, and flushes them at exit. */
BIONIC(__sF) char bionic_streams[3 * 152];
BIONIC(fflush) int bionic_fflush(FILE *file) {
    return (size_t)file - (size_t)bionic_streams < sizeof bionic_streams ? 0 : fflush(file);
}

/* The numbers are bionic's. */
BIONIC(sysconf) long bionic_sysconf(int name) {
    if (name == 0x27 || name == 0x28) return sysconf(_SC_PAGESIZE);
    if (name == 0x60 || name == 0x61) return sysconf(_SC_NPROCESSORS_ONLN);
    return -1;
}

int __android_log_print(int level, const char *tag, const char *format) {
    return fprintf(stderr, "%d %s: %s\n", level, tag, format);
}
int __android_log_vprint(int, const char *, const char *) __attribute__((alias("__android_log_print")));
int __android_log_write(int, const char *, const char *) __attribute__((alias("__android_log_print")));
