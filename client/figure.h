/* Numbers as a person reads them. NaN, the unknown, is always "-". */
#pragma once

#include <stdint.h>

struct figure {
    char text[48];
};

/* A fraction as a percentage without the sign, in five columns up to 999 CPUs: "7.5", "12800". */
struct figure figure_percent(double fraction);

/* At most five columns: "0", "0.2", "912", "20.1k", "3.4G". Only nothing is "0". */
struct figure figure_scaled(double value);

struct figure figure_whole(double value);   /* "20051" */
struct figure figure_count(uint64_t value); /* "20,051" */
struct figure figure_ratio(double value);   /* "1.25" */
struct figure figure_bytes(double bytes);   /* "12.5 MiB" */
struct figure figure_duration(double seconds);

/* Local time: "14:05:09" today, else "2026-12-25 14:05:09". --since reads both. */
struct figure figure_time(double unix_seconds);
