/* A profile as JSON: the stacks, as indices into the list of frames that follows them. */

#include <errno.h>

#include "common/number.h"
#include "common/text.h"
#include "daemon/api/profile-format.h"
#include "daemon/api/stream.h"

static void set_note(json_object *head, const struct profile_reply *reply) {
    char note[sizeof(struct error) + 32];

    snprintf(note, sizeof(note), "no samples: %s",
             reply->sampler_unavailable ? reply->sampler_unavailable
                                        : "the cgroup hardly ran in this span");
    json_set_string(head, "note", reply->sample_count == 0 ? note : NULL);
}

static int begin(struct profile_reply *reply, struct evbuffer *out) {
    const struct profiles *profiles = reply->store->profiles;
    const struct span span = reply->extent.span;
    CLEANUP(json_object_putp) json_object *head = json_document_new();
    json_set_time(head, "from", span.from_ns, reply->clock_offset_ns);
    json_set_time(head, "to", span.to_ns, reply->clock_offset_ns);
    json_set_time(head, "history_from", history_reach(profiles_history(profiles)).from_ns,
                  reply->clock_offset_ns);
    json_set_string(head, "cgroup", reply->cgroup_path);
    json_set_uint(head, "sample_hz", reply->sample_hz);
    json_set_uint(head, "samples", reply->sample_count);
    json_set_uint(head, "cut_short_samples", reply->cut_short_count);
    json_set_uint(head, "lost_records", reply->lost_records);
    set_note(head, reply);
    return stream_open_json_array(out, head, "stacks");
}

static int write_stack(struct profile_reply *reply, const struct cell *cell, struct evbuffer *out) {
    const struct stored_stack stack = profiles_stack(reply->store->profiles, cell->column);
    const struct cgroup *cgroup = tree_find_serial(&reply->store->tree, cell->row);
    CLEANUP(json_object_putp) json_object *object = json_document_new();
    char comm[STACK_LABEL_SIZE];

    json_set_string(object, "comm", text_escape_into(comm, sizeof(comm), stack.comm));
    json_set_string(object, "cgroup", cgroup ? cgroup->path : NULL);
    json_set_uint(object, "samples", cell->value);
    json_set_bool(object, "cut_short", stack.cut_short);
    json_object *frames = json_set_array(object, "frames");
    for (size_t i = stack.count; i-- > 0;) {
        const uint64_t number = intern_add(&reply->frames, &stack.frames[i], sizeof(uint64_t), 0);
        if (number == 0)
            return -ENOMEM;
        json_set_uint(frames, NULL, number - 1);
    }
    return stream_add_element(out, object, reply->written == 0);
}

static int end(struct profile_reply *reply, struct evbuffer *out) {
    if (reply->frames_written == 0 && stream_add_text(out, "],\"frames\":[") < 0)
        return -ENOMEM;
    const uint64_t *serial = intern_find(&reply->frames, ++reply->frames_written, NULL);
    if (!serial)
        return stream_add_text(out, "]}\n");

    const struct stack_frame frame = profiles_frame(reply->store->profiles, *serial);
    CLEANUP(json_object_putp) json_object *object = json_document_new();
    char text[STACK_LABEL_SIZE];

    json_set_string(object, "name", stack_frame_label(&frame, text));
    json_set_string(object, "object", stack_frame_object_name(&frame));
    json_set_string(object, "path", frame.object);
    json_set_string(object, "build_id", *frame.build_id ? frame.build_id : NULL);
    *number_put_hex(text, frame.offset) = '\0';
    json_set_string(object, "offset", text);
    return stream_add_element(out, object, reply->frames_written == 1) < 0 ? -ENOMEM : 1;
}

const struct profile_format profile_format_json = {true, begin, write_stack, end};
