/* Turns intervals that are still only in memory into blocks, a bounded piece at a time. */
#pragma once

#include "daemon/archive/block.h"
#include "daemon/store/interval-set.h"

/* Zero it to start. */
struct unwritten {
    struct interval_set set;
    size_t next;
    struct packer *packer; /* of the intervals just before that, or NULL */
    uint64_t skipped_ns;   /* the end of the last that was too large for a block, or 0 */
};

/* Adds those of a span that follows any added before. A failure shows in unwritten_pack(). */
void unwritten_add(struct unwritten *unwritten, const struct history *history, struct span wanted,
                   uint64_t step_max_ns);

/* Adds about a block's worth of what follows `from_ns`, and returns whether more does. Unless the
 * run is `ending`, it leaves an interval out if history may still add a tick to it. */
bool unwritten_add_piece(struct unwritten *unwritten, uint64_t from_ns, bool ending,
                         const struct store *store, enum block_kind kind);

/* Packs for a turn of the loop, once all has been added. Returns 1 if it must be called again, 0,
 * or -errno. */
int unwritten_pack(struct unwritten *unwritten, const struct store *store, enum block_kind kind,
                   struct block_list *blocks);
void unwritten_deinit(struct unwritten *unwritten);
