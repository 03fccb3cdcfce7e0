/* The names and line tables of a JVM's methods, by the address of their Method. */
#pragma once

#include "common/hash.h"
#include "daemon/symbols/worker/runtimes/hotspot/turnover.h"

struct jvm_method {
    uint64_t address;
    struct jvm_method_identity {
        uint64_t bytecode; /* its address */
        uint64_t pool;
        uint32_t bytecode_size; /* 0 for a native method */
        uint32_t name_index;
    } identity;

    uint64_t first_seen_ns;
    uint64_t named_ns;   /* when its names were last read */
    uint64_t ran_ns;     /* the sample for which it was named */
    uint64_t checked_ns; /* when its identity was */
    unsigned references;
    UT_hash_handle hh;

    const char *name; /* "com.example.Shop.checkout" */
    const char *file; /* or NULL */
    uint64_t names_digest;
    uint32_t last_index, last_line; /* of the last look into the line table, unless the line is 0 */
    uint32_t lines_size;
    uint32_t storage_size;
    uint8_t storage[]; /* the line table, and then those two */
};

/* Zero it and set the first two to start. */
struct jvm_methods {
    const struct jvm_layout *layout;
    struct jvm_turnover *turnover;
    struct jvm_method *by_address;
    size_t bytes;
};

/* The method that is there now, or NULL. Without a reference it lasts until the next call. */
struct jvm_method *jvm_methods_find(struct jvm_methods *methods, const struct jvm_memory *memory,
                                    uint64_t address);

struct jvm_method *jvm_method_ref(struct jvm_method *method);
void jvm_method_unref(struct jvm_methods *methods, struct jvm_method *method);

/* Whether it is the one that was there at the sample. */
bool jvm_method_was_there(const struct jvm_methods *methods, const struct jvm_method *method,
                          uint64_t sample_ns);
/* Of the bytecode at this index, or 0. */
uint32_t jvm_method_line(const struct jvm_methods *methods, struct jvm_method *method,
                         uint32_t index);

/* Drops those that were last used before this time. */
void jvm_methods_forget(struct jvm_methods *methods, uint64_t before_ns);
