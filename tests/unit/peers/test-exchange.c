/* A simulated socket, read every 20 ms unless a test says otherwise. */

#include "common/clock.h"
#include "daemon/collect/peers/exchange.h"
#include "tests/unit/unit.h"

#define READ_PERIOD_MS 20

struct simulation {
    struct socket_state socket;
    struct exchange exchange;
    struct server_habits habits;
    uint64_t read_period_ms;
    uint64_t wait_ns;
    uint64_t requests;
    uint64_t slow_wait_ns;
    uint64_t slow_requests;
    uint64_t longest_ns;
};

enum client { UNWATCHED, EVENT_LOOP, BLOCKED };

static struct simulation connect_as(enum client client) {
    const struct socket_state socket = {
        .time_ns = NS_PER_HOUR, .watched = client != UNWATCHED, .blocked_tid = client == BLOCKED};
    return (struct simulation){
        .socket = socket, .exchange.last = socket, .read_period_ms = READ_PERIOD_MS};
}

static void pass(struct simulation *s, uint64_t ms) {
    for (; ms > 0; ms--) {
        s->socket.time_ns += NS_PER_MS;
        if (s->socket.time_ns / NS_PER_MS % s->read_period_ms != 0)
            continue;
        const struct exchange_result result = exchange_update(&s->exchange, &s->socket, &s->habits);
        s->wait_ns += result.wait_ns;
        s->requests += result.requests;
        s->slow_wait_ns += result.slow_wait_ns;
        s->slow_requests += result.slow_requests;
        if (result.wait_ns > 0 && result.latency_ns > s->longest_ns)
            s->longest_ns = result.latency_ns;
    }
}

static void send_and_pass(struct simulation *s, uint64_t ms) {
    s->socket.sent++;
    s->socket.last_send_ns = s->socket.time_ns;
    s->socket.last_speaker = SPOKE_CLIENT;
    pass(s, ms);
}

static void receive_and_pass(struct simulation *s, uint64_t ms) {
    s->socket.received++;
    s->socket.last_receive_ns = s->socket.time_ns;
    s->socket.last_speaker = SPOKE_PEER;
    pass(s, ms);
}

static void ask(struct simulation *s, unsigned times, uint64_t answer_ms, uint64_t pause_ms) {
    for (; times > 0; times--) {
        send_and_pass(s, answer_ms);
        receive_and_pass(s, pause_ms);
    }
}

static void slow_answers_are_exact(void **state) {
    for (enum client client = UNWATCHED; client <= BLOCKED; client++)
        for (uint64_t pause_ms = 0; pause_ms <= 70; pause_ms += 35) {
            struct simulation s = connect_as(client);
            ask(&s, 10, 133, pause_ms);
            pass(&s, 5000);
            assert_int_equal(s.wait_ns, 1330 * NS_PER_MS);
            assert_int_equal(s.requests, 10);
            assert_int_equal(s.slow_wait_ns, s.wait_ns);
            assert_int_equal(s.slow_requests, 10);
            assert_int_equal(s.longest_ns, 133 * NS_PER_MS);
        }
}

static void quick_answers_are_sampled_fairly(void **state) {
    struct simulation s = connect_as(EVENT_LOOP);
    uint64_t seed = 1;
    uint64_t truth_ns = 0;

    for (unsigned i = 0; i < 5000; i++) {
        const uint64_t answer_ms = 1 + random_below(&seed, 4);
        ask(&s, 1, answer_ms, random_below(&seed, 8));
        truth_ns += answer_ms * NS_PER_MS;
    }
    pass(&s, 100);
    assert_in_range(s.wait_ns, truth_ns / 100 * 93, truth_ns / 100 * 107);
    assert_int_equal(s.requests, 5000);
    assert_in_range(s.longest_ns, 1, READ_PERIOD_MS * NS_PER_MS);
}

/* Each is known up to the last reading before its answer. */
static void slow_answers_among_quick_ones_count_once(void **state) {
    struct simulation s = connect_as(BLOCKED);

    for (unsigned i = 0; i < 20; i++) {
        ask(&s, 101, 1, 1);
        ask(&s, 1, 100, 1);
    }
    ask(&s, 50, 1, 1);
    assert_int_equal(s.slow_requests, 20);
    assert_in_range(s.slow_wait_ns / 20, (100 - READ_PERIOD_MS) * NS_PER_MS, 100 * NS_PER_MS);
}

static void quick_answers_that_are_seldom_read_are_not_slow(void **state) {
    for (uint64_t period_ms = 250; period_ms <= 1000; period_ms *= 2) {
        struct simulation s = connect_as(EVENT_LOOP);
        uint64_t seed = 1;
        s.read_period_ms = period_ms;
        for (unsigned i = 0; i < 20000; i++)
            ask(&s, 1, 4, random_below(&seed, 200));
        assert_int_equal(s.slow_wait_ns + s.slow_requests, 0);
        assert_in_range(s.wait_ns, 60 * NS_PER_SECOND, 100 * NS_PER_SECOND);
    }
}

static void an_open_request_shows_at_once_if_answers_are_expected(void **state) {
    struct simulation blocked = connect_as(BLOCKED);
    struct simulation known = connect_as(EVENT_LOOP);
    struct simulation unknown = connect_as(EVENT_LOOP);

    known.habits.answered = 1;
    send_and_pass(&blocked, 500);
    send_and_pass(&known, 500);
    send_and_pass(&unknown, 500);
    assert_int_equal(blocked.wait_ns, 500 * NS_PER_MS);
    assert_int_equal(known.wait_ns, 500 * NS_PER_MS);
    assert_int_equal(unknown.wait_ns, 0);
    pass(&unknown, 2500);
    assert_int_equal(unknown.wait_ns, 3 * NS_PER_SECOND);
}

static void a_silence_does_not_count_for_ever(void **state) {
    struct simulation s = connect_as(EVENT_LOOP);

    send_and_pass(&s, 300000);
    assert_int_equal(s.wait_ns, NS_PER_MINUTE);
}

static void logs_are_no_requests(void **state) {
    for (enum client client = UNWATCHED; client <= EVENT_LOOP; client++)
        for (uint64_t gap_ms = 1; gap_ms <= 729; gap_ms *= 9) {
            struct simulation s = connect_as(client);
            for (unsigned line = 0; line < 200; line++)
                send_and_pass(&s, gap_ms);
            pass(&s, 10000);
            assert_int_equal(s.wait_ns, 0);
        }
}

static void a_last_word_that_nobody_waits_on_is_no_request(void **state) {
    struct simulation s = connect_as(UNWATCHED);

    for (unsigned i = 0; i < 10; i++) {
        ask(&s, 1, 100, 0);
        send_and_pass(&s, 3000);
    }
    assert_int_equal(s.wait_ns, NS_PER_SECOND);
}

static void pipelined_requests_to_a_peer_that_hangs_go_on_counting(void **state) {
    struct simulation s = connect_as(EVENT_LOOP);

    ask(&s, 50, 40, 20);
    for (unsigned i = 0; i < 50; i++)
        send_and_pass(&s, 60);
    assert_int_equal(s.wait_ns, 5 * NS_PER_SECOND);
}

static void a_subscriber_that_acknowledges_does_not_wait(void **state) {
    for (unsigned subscribes = 0; subscribes <= 1; subscribes++) {
        struct simulation s = connect_as(BLOCKED);
        ask(&s, subscribes, 1, 0);
        pass(&s, 300);
        for (uint64_t i = 0; i < 50; i++) {
            receive_and_pass(&s, i % 30);
            send_and_pass(&s, 207);
        }
        assert_int_equal(s.wait_ns, subscribes * NS_PER_MS);
    }
}

static void a_subscriber_to_a_burst_does_not_wait(void **state) {
    struct simulation s = connect_as(BLOCKED);

    ask(&s, 1, 1, 1000);
    for (unsigned i = 0; i < 100; i++) {
        receive_and_pass(&s, 0);
        send_and_pass(&s, 3);
    }
    assert_int_equal(s.wait_ns, NS_PER_MS);
}

/* A reading can have a send in its count, and not yet in its times. */
static void a_busy_client_that_is_seldom_read_is_no_subscriber(void **state) {
    for (uint64_t period_ms = 100; period_ms <= 1000; period_ms += 300) {
        struct simulation s = connect_as(EVENT_LOOP);
        s.read_period_ms = period_ms;
        pass(&s, period_ms - s.socket.time_ns / NS_PER_MS % period_ms);
        ask(&s, (unsigned)period_ms - 1, 1, 0);
        s.socket.sent++;
        pass(&s, 1);
        receive_and_pass(&s, 0);
        ask(&s, 10 * (unsigned)period_ms, 1, 0);
        assert_in_range(s.wait_ns, 9 * period_ms * NS_PER_MS, 11 * period_ms * NS_PER_MS);
    }
}

static void a_request_after_a_notice_counts(void **state) {
    struct simulation s = connect_as(BLOCKED);

    ask(&s, 1, 100, 1000);
    receive_and_pass(&s, 1000);
    ask(&s, 3, 100, 100);
    assert_int_equal(s.wait_ns, 400 * NS_PER_MS);
}

static void an_old_connection_is_judged_by_its_counts(void **state) {
    static const struct {
        uint32_t sent, received;
        uint64_t wait_ms;
    } cases[] = {{101, 100, 2000}, {100, 100, 0}, {100, 0, 0}, {100, 3, 0}};

    for (size_t i = 0; i < sizeof(cases) / sizeof(*cases); i++) {
        struct simulation s = connect_as(BLOCKED);
        s.socket.sent = cases[i].sent - 1;
        s.socket.received = cases[i].received;
        send_and_pass(&s, 0);
        exchange_init_found(&s.exchange, &s.socket, &s.habits);
        pass(&s, 2000);
        assert_int_equal(s.wait_ns, cases[i].wait_ms * NS_PER_MS);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(slow_answers_are_exact),
        cmocka_unit_test(quick_answers_are_sampled_fairly),
        cmocka_unit_test(slow_answers_among_quick_ones_count_once),
        cmocka_unit_test(quick_answers_that_are_seldom_read_are_not_slow),
        cmocka_unit_test(an_open_request_shows_at_once_if_answers_are_expected),
        cmocka_unit_test(a_silence_does_not_count_for_ever),
        cmocka_unit_test(logs_are_no_requests),
        cmocka_unit_test(a_last_word_that_nobody_waits_on_is_no_request),
        cmocka_unit_test(pipelined_requests_to_a_peer_that_hangs_go_on_counting),
        cmocka_unit_test(a_subscriber_that_acknowledges_does_not_wait),
        cmocka_unit_test(a_subscriber_to_a_burst_does_not_wait),
        cmocka_unit_test(a_busy_client_that_is_seldom_read_is_no_subscriber),
        cmocka_unit_test(a_request_after_a_notice_counts),
        cmocka_unit_test(an_old_connection_is_judged_by_its_counts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
