/* Lists of event names. An event that was accepted is accepted again under the name that it shows.
 */
#include "daemon/perf/event.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    CLEANUP(freep) char *text = fuzz_text(data, size);
    CLEANUP(event_list_deinit) struct event_list list = {0};
    struct error error = {0};

    if (event_list_parse(&list, text, &error) < 0) {
        require_message(error.message);
        return 0;
    }
    REQUIRE(list.count <= EVENT_LIST_MAX);
    for (size_t i = 0; i < list.count; i++) {
        const struct event_spec *event = &list.events[i];
        CLEANUP(event_list_deinit) struct event_list again = {0};

        require_message(event->name);
        REQUIRE(event->leader >= 0 && (size_t)event->leader <= i);
        REQUIRE(event_list_parse(&again, event->name, &error) == 0 && again.count == 1);
        REQUIRE(again.events->attr.type == event->attr.type &&
                again.events->attr.config == event->attr.config);
    }
    return 0;
}
