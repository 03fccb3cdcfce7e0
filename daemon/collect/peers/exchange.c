#include "daemon/collect/peers/exchange.h"

#include <sys/param.h>

#include "common/clock.h"

/* Data that follows other data the same way within this time is part of the same message. */
#define MESSAGE_GAP_NS (100 * NS_PER_MS)
/* What a client sends this soon after pushed data is a reply to it. One that has never asked for
 * anything is given longer. */
#define REPLY_DELAY_MAX_NS (250 * NS_PER_MS)
#define SUBSCRIBER_DELAY_MAX_NS NS_PER_SECOND

/* A first send to a server that has never answered gets this long to show that it is a stream. */
#define GRACE_NS NS_PER_SECOND
#define UNCONFIRMED_MAX_NS (2 * GRACE_NS)

/* Past these, a silence is more likely a last word that needed no answer. */
#define WAIT_MAX_NS NS_PER_MINUTE
#define BLOCKED_WAIT_MAX_NS (10 * NS_PER_MINUTE)

/* See OWN_PEER_SLOW_NS. */
#define SLOW_ANSWER_NS (50 * NS_PER_MS)

#define CREDIT_AFTER_STREAMING (-4)
/* With so many answers in a row, further sends to a silent peer are pipelined requests. */
#define CREDIT_MAX 32

#define HABITS_MEMORY 1024
#define ANSWERS_PER_UNANSWERED 8

/* What happened between two readings. The times lie between them. */
struct step {
    const struct socket_state *state;
    uint64_t from_ns;
    uint64_t sent_ns;
    uint64_t received_ns;
    uint32_t sends;
    uint32_t receives;
    bool unanswered;
};

static uint32_t increase(uint32_t before, uint32_t after) {
    return (uint32_t)MAX((int32_t)(after - before), 0);
}

static uint64_t elapsed(uint64_t from_ns, uint64_t to_ns) {
    return to_ns > from_ns ? to_ns - from_ns : 0;
}

static void learn(struct server_habits *habits, uint32_t answered, uint32_t unanswered) {
    habits->answered += MIN(answered, HABITS_MEMORY);
    habits->unanswered += unanswered;
    if (habits->answered + habits->unanswered > HABITS_MEMORY) {
        habits->answered /= 2;
        habits->unanswered /= 2;
    }
}

static void open_request(struct exchange *exchange, uint64_t sent_ns) {
    exchange->phase = EXCHANGE_WAITING;
    exchange->sent_ns = sent_ns;
    exchange->unconfirmed_ns = 0;
    exchange->watched = exchange->confirmed = exchange->is_slow = false;
}

static void start_streaming(struct exchange *exchange, struct server_habits *habits) {
    exchange->phase = EXCHANGE_STREAMING;
    exchange->credit = CREDIT_AFTER_STREAMING;
    learn(habits, 0, 1);
}

void exchange_init_found(struct exchange *exchange, const struct socket_state *state,
                         struct server_habits *habits) {
    *exchange = (struct exchange){.last = *state};

    if (state->last_speaker != SPOKE_CLIENT)
        learn(habits, state->sent > 0, 0);
    else if (state->sent > 4 * (uint64_t)state->received + 1)
        start_streaming(exchange, habits);
    else if (state->sent == state->received) /* so the peer spoke first */
        exchange->phase = EXCHANGE_PUSHED;
    else
        open_request(exchange, state->last_send_ns);
}

void exchange_resume(struct exchange *exchange, uint64_t now_ns) {
    if (exchange->phase == EXCHANGE_WAITING)
        exchange->phase = EXCHANGE_IDLE;
    exchange->last.time_ns = now_ns;
    exchange->resumed = true;
}

/* Whether an idle connection got data that it had not asked for. */
static bool is_push(const struct exchange *exchange, const struct step *step) {
    const struct socket_state *last = &exchange->last;

    if (step->receives == 0 || exchange->resumed ||
        (last->received > 0 &&
         elapsed(last->last_receive_ns, step->state->last_receive_ns) < MESSAGE_GAP_NS))
        return false;
    if (step->sends <= 1)
        return step->sends == 0 || step->unanswered;
    /* On a busy connection the counts can be one off, since they are read without its lock. */
    const bool was_quiet = elapsed(last->last_receive_ns, last->time_ns) >= MESSAGE_GAP_NS / 2;
    return was_quiet && step->unanswered && last->received > 0 && step->sends > 2 &&
           step->sends == step->receives;
}

/* Whether the client sent something that was no reply. */
static bool spoke_unprompted(const struct exchange *exchange, const struct step *step) {
    const uint64_t prompt_ns =
        step->unanswered ? step->state->last_receive_ns : exchange->last.last_receive_ns;

    return (step->unanswered ? step->sends > 0 : step->sends == 1) &&
           elapsed(prompt_ns, step->state->last_send_ns) >
               (exchange->credit == 0 ? SUBSCRIBER_DELAY_MAX_NS : REPLY_DELAY_MAX_NS);
}

/* What earlier readings gave of the open request, and did not count as slow. */
static uint64_t earlier_wait_ns(const struct exchange *exchange, const struct step *step) {
    return exchange->phase == EXCHANGE_WAITING && exchange->confirmed && !exchange->is_slow
               ? elapsed(exchange->sent_ns, step->from_ns)
               : 0;
}

static struct exchange_result take_answers(struct exchange *exchange, const struct step *step,
                                           struct server_habits *habits) {
    const bool ends_answered = step->sends > 0 && !step->unanswered;
    const uint32_t asked = (exchange->phase != EXCHANGE_IDLE) + step->sends - step->unanswered;
    const uint64_t last_latency_ns = ends_answered ? elapsed(step->sent_ns, step->received_ns) : 0;
    struct exchange_result result = {.wait_ns = last_latency_ns,
                                     .latency_ns = last_latency_ns,
                                     .requests = MIN(asked, step->receives)};

    if (exchange->phase == EXCHANGE_WAITING) {
        const uint64_t end_ns = ends_answered ? step->sent_ns : step->received_ns;
        result.wait_ns += exchange->unconfirmed_ns + elapsed(step->from_ns, end_ns);
        result.latency_ns += elapsed(exchange->sent_ns, end_ns);
    }
    result.latency_ns /= MAX(result.requests, 1);
    /* With later requests behind it, the open one may have ended at any time in the step. */
    const bool is_guess = exchange->phase == EXCHANGE_WAITING && asked > 1 &&
                          elapsed(exchange->sent_ns, step->from_ns) < SLOW_ANSWER_NS &&
                          last_latency_ns < SLOW_ANSWER_NS;
    if (result.latency_ns >= SLOW_ANSWER_NS && !is_guess) {
        /* One that was open can raise the mean of more than there was time for. */
        const uint64_t fitting = 1 + elapsed(step->from_ns, step->received_ns) / SLOW_ANSWER_NS;
        result.slow_requests = (uint32_t)MIN(result.requests, fitting);
        result.slow_wait_ns = result.wait_ns + earlier_wait_ns(exchange, step);
    } else if (exchange->phase == EXCHANGE_WAITING && exchange->is_slow) {
        result.slow_requests = 1; /* quick ones have followed it */
    }
    exchange->phase = EXCHANGE_IDLE;

    const bool counts = exchange->credit >= 0;
    exchange->credit = MIN(exchange->credit + (int)MIN(result.requests, CREDIT_MAX), CREDIT_MAX);
    if (!counts)
        return (struct exchange_result){0};
    learn(habits, result.requests, 0);
    return result;
}

/* The client has sent again, long after a send that is still unanswered. */
static void take_further_send(struct exchange *exchange, const struct step *step,
                              struct server_habits *habits) {
    if (!exchange->watched)
        open_request(exchange, step->sent_ns);
    else if (exchange->credit < CREDIT_MAX)
        start_streaming(exchange, habits);
}

static bool expects_answer(const struct exchange *exchange, const struct socket_state *state,
                           const struct server_habits *habits) {
    if (!state->watched)
        return false;
    if (habits->answered > ANSWERS_PER_UNANSWERED * habits->unanswered ||
        exchange->credit == CREDIT_MAX)
        return true;
    return habits->unanswered == 0 &&
           (state->blocked_tid != 0 || elapsed(exchange->sent_ns, state->time_ns) >= GRACE_NS);
}

/* Returns the wait of the open request that can be counted now. */
static uint64_t go_on_waiting(struct exchange *exchange, const struct step *step,
                              const struct server_habits *habits) {
    const struct socket_state *state = step->state;

    if (elapsed(exchange->sent_ns, state->time_ns) >
        (state->blocked_tid != 0 ? BLOCKED_WAIT_MAX_NS : WAIT_MAX_NS)) {
        exchange->phase = EXCHANGE_STREAMING;
        return 0;
    }
    const uint64_t wait_ns =
        exchange->unconfirmed_ns + elapsed(MAX(step->from_ns, exchange->sent_ns), state->time_ns);
    exchange->watched |= state->watched;
    exchange->confirmed |= exchange->credit >= 0 && expects_answer(exchange, state, habits);
    exchange->unconfirmed_ns = exchange->confirmed ? 0 : MIN(wait_ns, UNCONFIRMED_MAX_NS);
    return exchange->confirmed ? wait_ns : 0;
}

static struct exchange_result take_step(struct exchange *exchange, const struct step *step,
                                        struct server_habits *habits) {
    struct exchange_result result = {0};

    if (exchange->phase == EXCHANGE_IDLE && is_push(exchange, step))
        exchange->phase = EXCHANGE_PUSHED;
    if (exchange->phase == EXCHANGE_PUSHED) {
        if (!spoke_unprompted(exchange, step))
            return result;
        exchange->phase = EXCHANGE_IDLE;
    }
    /* With no earlier reading to stand for many quick requests, this one does. */
    if (exchange->resumed && exchange->phase == EXCHANGE_IDLE && step->unanswered &&
        step->sends > 2 && step->receives > 2)
        open_request(exchange, step->from_ns);

    if (step->receives > 0)
        result = take_answers(exchange, step, habits);
    else if (step->state->last_speaker == SPOKE_PEER) /* the last reading was made in mid-answer */
        exchange->phase = EXCHANGE_IDLE;
    else if (exchange->phase == EXCHANGE_WAITING && step->sends > 0 &&
             elapsed(exchange->sent_ns, step->sent_ns) > MESSAGE_GAP_NS)
        take_further_send(exchange, step, habits);

    if (exchange->phase == EXCHANGE_IDLE && step->unanswered)
        open_request(exchange, step->sent_ns);
    if (exchange->phase == EXCHANGE_WAITING) {
        const uint64_t age_ns = elapsed(exchange->sent_ns, step->state->time_ns);
        const uint64_t earlier_ns = earlier_wait_ns(exchange, step);
        const uint64_t wait_ns = go_on_waiting(exchange, step, habits);

        result.wait_ns += wait_ns;
        result.latency_ns = MAX(result.latency_ns, age_ns);
        exchange->is_slow = age_ns >= SLOW_ANSWER_NS && exchange->confirmed;
        result.slow_wait_ns += exchange->is_slow ? earlier_ns + wait_ns : 0;
    }
    return result;
}

struct exchange_result exchange_update(struct exchange *exchange, const struct socket_state *state,
                                       struct server_habits *habits) {
    const uint64_t from_ns = exchange->last.time_ns;
    if (state->time_ns < from_ns)
        return (struct exchange_result){0};

    const uint32_t sends = increase(exchange->last.sent, state->sent);
    const struct step step = {
        .state = state,
        .from_ns = from_ns,
        .sent_ns = MIN(MAX(state->last_send_ns, from_ns), state->time_ns),
        .received_ns = MIN(MAX(state->last_receive_ns, from_ns), state->time_ns),
        .sends = sends,
        .receives = increase(exchange->last.received, state->received),
        .unanswered = sends > 0 && state->last_speaker == SPOKE_CLIENT,
    };
    struct exchange_result result =
        state->connecting ? (struct exchange_result){.wait_ns = state->time_ns - from_ns}
                          : take_step(exchange, &step, habits);

    const bool traffic = step.sends > 0 || step.receives > 0;
    result.active = traffic || state->connecting || exchange->phase == EXCHANGE_WAITING;
    exchange->resumed &= !traffic;
    exchange->last = *state;
    return result;
}
