/* The worker's loop and its pacing, in simulated time. */
#include "simulation.h"

#include <criterion/criterion.h>
#include <errno.h>
#include <math.h>

static struct worker_config *config;
static struct error error;

static void begin(void)
{
    config = simulation_begin();
}

TestSuite(loop, .init = begin);
TestSuite(pacing, .init = begin);

static const struct op_counters *run(enum operation op)
{
    cr_assert(simulation_run(&error), "%s", error.text);
    return simulation_counters(op);
}

static double mean_ms(const struct histogram *histogram)
{
    return (double)histogram->sum_ns / (double)histogram->count / 1e6;
}

static double percentile_ms(const struct histogram *histogram, double fraction)
{
    return (double)histogram_percentile_ns(histogram, fraction) / 1e6;
}

static double arrival_ms(uint32_t request)
{
    return (double)drive.log[request].at_ns / 1e6;
}

static void check_near(const char *name, double value, double expected, double margin)
{
    cr_expect(fabs(value - expected) <= margin, "%s is %g, not %g", name, value, expected);
}
#define expect_near(value, expected, margin) check_near(#value, value, expected, margin)

Test(loop, keeps_the_depth_full_so_that_latency_follows_littles_law)
{
    drive.channels = 2;
    config->depth = 8;
    config->ops = 1000;
    const struct op_counters *reads = run(OP_READ);
    cr_expect(reads->ops == 1000 && reads->bytes == 1000 * 4 * KIB);
    for (uint32_t i = 8; i < drive.count; i++)
        cr_assert_geq(drive.log[i].in_flight, 6);
    expect_near(percentile_ms(&reads->latency, 0.5), 4, 0.04);
    expect_near(arrival_ms(999), 496, 0.01);
}

Test(loop, a_request_that_ends_after_the_window_counts_in_the_latency_alone)
{
    config->depth = 4;
    config->runtime_ns = 10 * NS_PER_MS + 500 * NS_PER_US;
    const struct op_counters *reads = run(OP_READ);
    cr_expect_eq(reads->ops, 10);
    cr_expect_eq(reads->latency.count, 14);
    cr_expect_eq(drive.count, 14);
}

Test(loop, a_short_transfer_is_finished_and_counts_once_with_all_its_time)
{
    drive.most_bytes = 1500;
    config->ops = 2;
    const struct op_counters *reads = run(OP_READ);
    cr_expect(reads->ops == 2 && reads->bytes == 8 * KIB && drive.count == 6);
    cr_expect(drive.log[2].offset == 3000 && drive.log[2].size_bytes == 1096);
    cr_expect(drive.log[3].offset == 4096 && drive.log[3].size_bytes == 4096);
    expect_near(mean_ms(&reads->latency), 3, 0.001);
}

static void expect_failure(int64_t result, const char *text)
{
    drive.failing_offset = 8 * KIB;
    drive.failure = result;
    cr_assert_not(simulation_run(&error));
    cr_expect(strstr(error.text, "4096 bytes at offset 8192") && strstr(error.text, text), "%s",
              error.text);
    cr_expect(simulation_counters(OP_READ)->ops == 2 && simulation_counters(OP_READ)->errors == 1);
}

Test(loop, a_failed_request_ends_the_run_and_is_not_counted)
{
    expect_failure(-EIO, "Input/output error");
}

Test(loop, a_read_of_nothing_is_a_failure)
{
    expect_failure(0, "the file ends there");
}

Test(loop, more_bytes_than_were_asked_for_are_a_failure)
{
    expect_failure(4097, "claims to have moved 4097 bytes");
}

Test(loop, a_stop_makes_no_new_request_and_waits_for_those_in_flight)
{
    config->depth = 4;
    drive.stop_at_ns = 5 * NS_PER_MS + 500 * NS_PER_US;
    cr_expect_eq(run(OP_READ)->ops, 9);
    cr_expect_eq(drive.count, 9);
}

Test(pacing, a_request_goes_when_it_is_due_even_while_others_are_in_flight)
{
    drive.channels = config->depth = 8;
    drive.service_ns = 5 * NS_PER_MS;
    config->iops = 500;
    config->first_due = 0.25;
    config->ops = 100;
    expect_near(mean_ms(&run(OP_READ)->latency), 5, 0.001);
    for (uint32_t i = 0; i < 100; i++)
        cr_assert(arrival_ms(i) >= 0.5 + 2 * i && arrival_ms(i) < 0.501 + 2 * i, "%u at %g", i,
                  arrival_ms(i));
}

Test(pacing, a_rate_in_bytes_follows_the_size_of_each_request)
{
    config->workload.size_bytes = 5 * KIB;
    config->bytes_per_second = 1000 * KIB;
    config->ops = 5;
    run(OP_READ);
    static const double expected_ms[] = {0, 4, 5, 9, 10};
    for (uint32_t i = 0; i < 5; i++)
        expect_near(arrival_ms(i), expected_ms[i], 0.001);
}

static double gap_variation(void)
{
    const double mean = (arrival_ms(drive.count - 1) - arrival_ms(0)) / (drive.count - 1);
    double squares = 0;
    for (uint32_t i = 1; i < drive.count; i++)
        squares += pow(arrival_ms(i) - arrival_ms(i - 1) - mean, 2);
    return sqrt(squares / (drive.count - 1)) / mean;
}

static void offer_poisson_arrivals(void)
{
    drive.service_ns = NS_PER_US;
    config->iops = 1000;
    config->arrival = ARRIVAL_POISSON;
}

Test(pacing, poisson_gaps_vary_as_much_as_they_are_long)
{
    offer_poisson_arrivals();
    config->ops = 2000;
    run(OP_READ);
    expect_near(gap_variation(), 1, 0.1);
    expect_near(arrival_ms(1999), 2000, 150);
}

Test(pacing, a_timed_run_gets_as_many_poisson_arrivals_as_fixed_ones)
{
    offer_poisson_arrivals();
    config->runtime_ns = 2 * NS_PER_SECOND;
    cr_expect_eq(run(OP_READ)->latency.count, 2000);
    expect_near(gap_variation(), 1, 0.1);
}

static const struct op_counters *run_with_stall(uint64_t stall_ns)
{
    drive.service_ns = 10 * NS_PER_US;
    drive.stall_at_ns = 500 * NS_PER_MS + 500 * NS_PER_US;
    drive.stall_ns = stall_ns;
    config->iops = 1000;
    config->runtime_ns = 4 * NS_PER_SECOND;
    return run(OP_READ);
}

Test(pacing, a_stall_of_a_quarter_of_the_run_shows_at_p90_and_not_in_the_service_time)
{
    const struct op_counters *reads = run_with_stall(NS_PER_SECOND);
    cr_expect_eq(reads->ops, 4000);
    expect_near(percentile_ms(&reads->latency, 0.9), 604, 10);
    expect_near(percentile_ms(&reads->service, 0.999), 0.01, 0.001);
}

Test(pacing, requests_that_a_stall_kept_past_the_window_still_count_in_the_latency)
{
    const struct op_counters *reads = run_with_stall(5 * NS_PER_SECOND);
    cr_expect(reads->ops == 501 && reads->latency.count == 4000, "%ju of %ju",
              (uintmax_t)reads->ops, (uintmax_t)reads->latency.count);
    expect_near(percentile_ms(&reads->latency, 1), 5000, 50);
}

Test(pacing, a_worker_that_falls_behind_goes_on_for_a_tenth_of_the_window)
{
    config->iops = 10000;
    config->runtime_ns = NS_PER_SECOND;
    const struct op_counters *reads = run(OP_READ);
    expect_near(arrival_ms(drive.count - 1), 1100, 2);
    expect_near((double)reads->ops, 1000, 1);
    expect_near(percentile_ms(&reads->latency, 1), 990, 10);
    expect_near(mean_ms(&reads->service), 1, 0.001);
}

Test(pacing, a_transaction_lasts_from_its_first_request_to_its_last_and_think_time_lies_between)
{
    drive.channels = 2;
    config->depth = 8;
    config->transaction = 6;
    config->think_ns = 10 * NS_PER_MS;
    config->ops = 18;
    const struct op_counters *transactions = run(OP_TRANSACTION);
    cr_expect(transactions->ops == 3 && transactions->bytes == 18 * 4 * KIB);
    expect_near(mean_ms(&transactions->latency), 3, 0.001);
    cr_expect_eq(drive.log[6].in_flight, 0);
    expect_near(arrival_ms(6), 13, 0.001);
    expect_near(arrival_ms(17), 26, 0.001);
}

Test(pacing, at_a_rate_a_transaction_counts_its_wait_for_the_one_before)
{
    config->transaction = config->depth = 4;
    config->iops = 2000;
    config->ops = 12;
    const struct op_counters *transactions = run(OP_TRANSACTION);
    expect_near(mean_ms(&transactions->service), 4, 0.001);
    expect_near(mean_ms(&transactions->latency), (4 + 6 + 8) / 3.0, 0.001);
}

Test(pacing, a_transaction_that_outlasts_the_window_is_finished_and_timed)
{
    config->transaction = 10;
    config->runtime_ns = 15 * NS_PER_MS;
    const struct op_counters *transactions = run(OP_TRANSACTION);
    cr_expect(transactions->ops == 1 && transactions->latency.count == 2 && drive.count == 20);
}

Test(pacing, a_periodic_sync_waits_for_the_writes_before_it)
{
    config->workload.read_percent = 0;
    drive.channels = config->depth = 8;
    config->fsync_every = 3;
    config->ops = 9;
    cr_expect_eq(run(OP_FSYNC)->ops, 3);
    for (uint32_t i = 0; i < 9; i++)
        cr_expect_eq(drive.log[i].in_flight, i % 3);
}

static double trainer_idle_ms(uint64_t compute_ms)
{
    config->transaction = 4;
    config->compute_ns = compute_ms * NS_PER_MS;
    config->ops = 44;
    run(OP_READ);
    return (double)simulation_stage()->trainer.idle_ns / 1e6;
}

Test(pacing, the_simulated_gpu_idles_for_as_long_as_a_batch_is_late)
{
    expect_near(trainer_idle_ms(3), 10, 0.01);
}

Test(pacing, the_simulated_gpu_holds_back_storage_that_is_faster)
{
    cr_expect_eq(trainer_idle_ms(10), 0);
    expect_near(arrival_ms(40), 94, 0.01);
}
