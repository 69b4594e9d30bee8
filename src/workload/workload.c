#include "workload/workload.h"

#include "base/arith.h"

/* This worker's share of `count` things, or with `whole`, all of them. */
static struct walk share_of(const struct load_shape *shape, uint64_t count, bool whole)
{
    if (whole)
        return (struct walk){.end = count, .stride = 1};
    if (shape->strided)
        return (struct walk){.end = (count + shape->parts - 1 - shape->part) / shape->parts,
                             .first = shape->part,
                             .stride = shape->parts};
    const uint64_t begin = share_edge(count, shape->part, shape->parts);
    return (struct walk){.begin = begin,
                         .end = share_edge(count, shape->part + 1, shape->parts),
                         .at = begin,
                         .stride = 1};
}

/* With a skew, the order spreads the popular things over the range, and so it never changes. */
static void shuffle(const struct load *load, struct walk *walk, uint64_t count, bool skewed,
                    uint64_t salt)
{
    const struct load_shape *shape = &load->shape;
    const uint64_t key =
        hash_pair(shape->order_seed + salt, shape->same_order ? 0 : load->passes_done);
    walk->order = permutation_new(count, skewed ? shape->hot_seed : key);
    if (skewed)
        walk->zipf = zipf_new(count, shape->zipf);
}

static uint64_t take_turn(struct load *load, struct walk *walk, bool random)
{
    const uint64_t thing = walk->first + walk->at++ * walk->stride;
    if (walk->zipf.count > 0)
        return permutation_at(&walk->order, zipf_draw(&walk->zipf, &load->draws));
    return random ? permutation_at(&walk->order, thing) : thing;
}

static void place_by_turn(struct load *load, struct io_request *request)
{
    load_place_block(load, take_turn(load, &load->blocks, load->shape.random), request);
}

static void start_blocks(struct load *load)
{
    const struct load_shape *shape = &load->shape;
    uint64_t blocks = load->positions = div_round_up(load->size_bytes, shape->block_bytes);
    load->step_bytes = shape->block_bytes;
    if (shape->random && shape->align_bytes != shape->block_bytes && blocks > 1) {
        /* Blocks overlap or leave gaps, so a pass is as many whole ones as the range holds. */
        load->step_bytes = shape->align_bytes;
        load->positions = (load->size_bytes - shape->block_bytes) / shape->align_bytes + 1;
        blocks = MIN(load->positions, load->size_bytes / shape->block_bytes);
    }
    const bool skewed = shape->zipf > 0 && !shape->by_file;
    load->blocks = share_of(shape, blocks * load->file_count, shape->by_file);
    shuffle(load, &load->blocks, load->positions * load->file_count, skewed, load->file);
    load->place = skewed || load->blocks.stride > 1 ? place_by_turn : NULL;
}

static void place_mixed(struct load *load, struct io_request *request)
{
    const struct load_shape *shape = &load->shape;
    struct walk *bytes = &load->blocks;
    const struct size_share *share = shape->mix;
    for (uint64_t draw = random_next(&load->draws) % load->mix_weight; draw >= share->weight;
         share++)
        draw -= share->weight;
    uint64_t size_bytes = MIN(MIN(share->size_bytes, load->size_bytes), bytes->end - bytes->at);
    uint64_t start = bytes->at % load->size_bytes;
    request->file = load->file + (uint32_t)(bytes->at / load->size_bytes);
    if (shape->random) {
        const uint64_t positions = (load->size_bytes - size_bytes) / shape->align_bytes + 1;
        start = random_next(&load->draws) % positions * shape->align_bytes;
    }
    size_bytes = MIN(size_bytes, load->size_bytes - start);
    request->file_offset = shape->offset_bytes + start;
    request->size_bytes = (uint32_t)size_bytes;
    bytes->at += size_bytes;
}

static void start_mix(struct load *load)
{
    const struct load_shape *shape = &load->shape;
    const uint64_t total_bytes = load->size_bytes * load->file_count;
    const struct walk units =
        share_of(shape, div_round_up(total_bytes, shape->align_bytes), shape->by_file);
    load->blocks.at = load->blocks.begin = MIN(units.begin * shape->align_bytes, total_bytes);
    load->blocks.end = MIN(units.end * shape->align_bytes, total_bytes);
    load->place = place_mixed;
}

static void place_as_gdsio(struct load *load, struct io_request *request)
{
    const struct load_shape *shape = &load->shape;
    if (load->blocks.at++ == 0)
        gdsio_order_start(&load->gdsio, shape->order_seed);
    const uint64_t start = gdsio_order_next(&load->gdsio, shape->size_bytes - shape->block_bytes);
    request->file = 0;
    request->file_offset = shape->offset_bytes + start - start % shape->align_bytes;
    request->size_bytes = shape->block_bytes;
}

static void place_step(struct load *load, struct io_request *request)
{
    const struct script_step *step = &load->shape.steps[load->blocks.at++];
    request->dir = step->op == STEP_WRITE ? IO_WRITE : IO_READ;
    request->file = step->file;
    request->file_offset = step->file_offset;
    request->size_bytes = step->size_bytes;
}

static void start_range(struct load *load)
{
    const struct load_shape *shape = &load->shape;
    if (shape->scripted) {
        load->blocks = (struct walk){.end = shape->step_count};
        load->place = place_step;
    } else if (shape->mix_count) {
        start_mix(load);
    } else if (shape->gdsio_order) {
        load->blocks = (struct walk){.end = shape->size_bytes / shape->block_bytes};
        load->place = place_as_gdsio;
    } else {
        start_blocks(load);
    }
}

static void start_next_file(struct load *load)
{
    const struct load_shape *shape = &load->shape;
    load->file = (uint32_t)take_turn(load, &load->files, shape->shuffled);
    load->size_bytes = shape->file_sizes ? shape->file_sizes[load->file] : shape->size_bytes;
    start_range(load);
}

/* Returns whether this worker has a share. */
static bool start_pass(struct load *load)
{
    const struct load_shape *shape = &load->shape;
    if (!shape->by_file) {
        start_range(load);
        return !load_at_end(load);
    }
    load->files = share_of(shape, shape->file_count, false);
    shuffle(load, &load->files, shape->file_count, shape->zipf > 0, UINT32_MAX);
    if (load->files.at == load->files.end)
        return false;
    start_next_file(load);
    return true;
}

void load_start(struct load *load, const struct load_shape *shape)
{
    *load = (struct load){.shape = *shape,
                          .file_count = shape->by_file ? 1 : shape->file_count,
                          .size_bytes = shape->size_bytes,
                          .pass_limit = UINT64_MAX,
                          .request_limit = UINT64_MAX,
                          .draws = shape->draw_seed};
    for (uint32_t i = 0; i < shape->mix_count; i++)
        load->mix_weight += shape->mix[i].weight;
    start_pass(load);
}

bool load_go_on(struct load *load)
{
    if (load->files.at < load->files.end) {
        start_next_file(load);
        return true;
    }
    if (load->passes_done + 1 >= load->pass_limit)
        return false;
    load->passes_done++;
    if (load->shape.same_order)
        load->draws = load->shape.draw_seed;
    return start_pass(load);
}
