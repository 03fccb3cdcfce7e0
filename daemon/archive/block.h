/* A block is some intervals of one history, with every name that they use. It needs nothing outside
 * itself, so one can be lost, dropped or handed over without harm to the others. */
#pragma once

#include "daemon/archive/bytes.h"
#include "daemon/archive/format.h"

struct block {
    enum block_kind kind;
    struct span span;
    struct bytes bytes; /* not compressed */
};

/* Zero it to start. */
struct block_list {
    struct block *blocks;
    size_t count;
    size_t capacity;
};

/* Adds a block of `store`'s intervals, which are in order and do not overlap. Without any it only
 * tells the store's present state. Returns 0, -ENOMEM, or -E2BIG past the format's bounds. */
int block_list_add(struct block_list *list, const struct store *store, enum block_kind kind,
                   const struct interval *const *intervals, size_t count);
void block_list_deinit(struct block_list *list);

/* The same in steps, between which the store may change. It borrows the intervals. */
struct packer;
struct packer *packer_new(const struct store *store, enum block_kind kind,
                          const struct interval *const *intervals, size_t count);
void packer_free(struct packer *packer);
/* Returns 1 while there is more to do, and then as block_list_add(). */
int packer_step(struct packer *packer, struct block_list *list);

/* How many of the intervals make a block of about `bytes_max`; at least one. */
size_t block_fitting_count(const struct interval *const *intervals, size_t count, size_t bytes_max);
