/* loop.h - a thread that runs an event loop, and the one way to hand it work.
 *
 * Each piece of mutable state belongs to one loop. Other threads post tasks to it. A task lives
 * inside the request that it carries, so posting never fails or waits, and the space for a reply
 * is reserved with its request; whoever admits requests bounds their number. Tasks posted by one
 * thread run in the order posted.
 */
#ifndef SB_BASE_LOOP_H
#define SB_BASE_LOOP_H

#include <stdbool.h>
#include <stdint.h>

struct event_base;
struct sb_loop;
struct sb_timer;

struct sb_task {
    struct sb_task *next;
    void (*run)(void *arg);
    void *arg;
};

/* How a call that takes time finishes: run(arg), on that loop. With no loop, nothing runs. */
struct sb_done {
    struct sb_loop *loop;
    void (*run)(void *arg);
    void *arg;
};

/* A loop does nothing until it is started or run, and its maker owns its state until then. */
struct sb_loop *sb_loop_new(const char *name);

/* Runs the loop on a new thread, with all signals blocked. */
void sb_loop_start(struct sb_loop *loop);

/* Runs the loop on this thread until it is stopped. It may be run again afterwards. */
void sb_loop_run(struct sb_loop *loop);

/* Ends the run once the tasks posted so far are done. For a started loop, waits for its thread. */
void sb_loop_stop(struct sb_loop *loop);

/* Runs the tasks that wait in a loop which is not running. False if there were none. */
bool sb_loop_drain(struct sb_loop *loop);

/* The loop must not be running. Accepts NULL. */
void sb_loop_free(struct sb_loop *loop);

struct event_base *sb_loop_base(const struct sb_loop *loop);
bool sb_loop_is_current(const struct sb_loop *loop);

/* From any thread. The task's memory must last until run is called, and is free from then on. */
void sb_loop_post(struct sb_loop *loop, struct sb_task *task, void (*run)(void *arg), void *arg);

/* The same for rare work: the task is allocated and freed here. */
void sb_loop_call(struct sb_loop *loop, void (*run)(void *arg), void *arg);
void sb_done_call(struct sb_done done);

/* Between these, this thread's posts wake nobody; each loop is woken once at the end. */
void sb_loop_cork(void);
void sb_loop_uncork(void);

/* A cork that comes off when this thread's loop has run the callbacks that are ready now, or at a
 * release. Whoever is woken then finds more to do at once. Holding again after a millisecond
 * releases first; so hold or release before anything slow. */
void sb_loop_hold_wakes(void);
void sb_loop_release_wakes(void);

/* A one-shot timer, used only on its loop. Setting it again moves it. Delays are microseconds. */
struct sb_timer *sb_timer_new(struct sb_loop *loop, void (*fire)(void *arg), void *arg);
void sb_timer_set(struct sb_timer *timer, int64_t delay);
void sb_timer_cancel(struct sb_timer *timer);
bool sb_timer_pending(const struct sb_timer *timer);
void sb_timer_free(struct sb_timer *timer); /* Accepts NULL. */

#endif
