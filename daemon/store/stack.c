#include "daemon/store/stack.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

const char *stack_frame_object_name(const struct stack_frame *frame) {
    const char *slash = strrchr(frame->object, '/');
    return slash ? slash + 1 : frame->object;
}

const char *stack_frame_label(const struct stack_frame *frame,
                              char buffer[static STACK_LABEL_SIZE]) {
    if (*frame->function)
        return frame->function;
    snprintf(buffer, STACK_LABEL_SIZE, "%s+0x%" PRIx64, stack_frame_object_name(frame),
             frame->offset);
    return buffer;
}
