/* The data is a run of symbols, read from each byte's highest bit. Nine ones start a control
 * symbol. In scheme 1, any other symbol is a literal byte, or a copy from a ring of the last 1,024
 * bytes. In scheme 2 it is always a literal. The output itself serves as the ring.
 */
#include "input/wef/sldc.h"

enum { HISTORY = 1024, COPY_MAX = 271, WORD = 16 };

enum { CONTROL_PREFIX = 0x1ff, CONTROL_PREFIX_BITS = 9, CONTROL_BITS = 13 };
enum { FLUSH, SCHEME_1, SCHEME_2, FILE_MARK, END_OF_RECORD, RESET_1, RESET_2 };

struct decoder {
    struct sb_bytes data;
    size_t bit;      /* The next to read. */
    size_t reset_at; /* In the output: where the ring began. */
    bool copies;     /* Scheme 1 is in force. */
};

/* At least 57 bits, from the highest down. Those beyond the end are zero. */
static inline uint64_t peek(struct sb_bytes data, size_t bit)
{
    size_t byte = bit / 8;
    uint64_t word = 0;

    if (byte + sizeof word <= data.len)
        memcpy(&word, data.data + byte, sizeof word);
    else if (byte < data.len)
        memcpy(&word, data.data + byte, data.len - byte);
    return be64toh(word) << bit % 8;
}

static inline bool is_control(uint64_t bits)
{
    return bits >> (64 - CONTROL_PREFIX_BITS) == CONTROL_PREFIX;
}

static unsigned control_code(uint64_t bits)
{
    return bits >> (64 - CONTROL_BITS) & 0xf;
}

bool sb_sldc_recognise(struct sb_bytes data)
{
    uint64_t bits = peek(data, 0);

    return is_control(bits) && control_code(bits) <= RESET_2;
}

/* It may write a word beyond the copy. `filled` counts the bytes since the ring began; the rest of
 * the ring is zero. */
static inline void copy(char *to, size_t count, size_t distance, size_t filled)
{
    if (count <= SB_MIN(distance, WORD) && distance <= filled) { /* Most copies in UTF-16. */
        memmove(to, to - distance, WORD);
        return;
    }
    if (distance >= WORD && distance <= filled) {
        for (size_t i = 0; i < count; i += WORD)
            memcpy(to + i, to + i - distance, WORD);
        return;
    }
    for (size_t i = 0; i < count; i++)
        to[i] = (char)(distance <= filled + i ? *(to + i - distance) : 0);
}

/* A copy is one to five ones, perhaps a zero, a count, and a place in the ring. The four bits after
 * its first are the index in this table. */
static const struct copy_form {
    unsigned char bits;       /* Of the whole symbol. */
    unsigned char count_mask; /* For the bits before the place. */
    unsigned short least;     /* What a count of zero stands for. */
} copy_forms[16] = {{13, 1, 2}, {13, 1, 2}, {13, 1, 2},   {13, 1, 2},   {13, 1, 2}, {13, 1, 2},
                    {13, 1, 2}, {13, 1, 2}, {15, 3, 4},   {15, 3, 4},   {15, 3, 4}, {15, 3, 4},
                    {17, 7, 8}, {17, 7, 8}, {19, 15, 16}, {23, 255, 32}};

/* Decodes the literal or copy at the top of `bits`, and returns how many bits it has. */
static inline unsigned decode_symbol(uint64_t bits, const char *ring, char **to)
{
    if (bits >> 63 == 0) {
        *(*to)++ = (char)(bits >> 55);
        return 9;
    }

    const struct copy_form form = copy_forms[bits >> 59 & 0xf];
    const size_t symbol = bits >> (64 - form.bits), filled = (size_t)(*to - ring);
    const size_t count = form.least + (symbol / HISTORY & form.count_mask);

    copy(*to, count, (filled - symbol - 1) % HISTORY + 1, filled);
    *to += count;
    return form.bits;
}

/* Decodes up to a control symbol or the end of the data, or until the buffer needs more space. */
static void decode_data(struct decoder *decoder, struct sb_buf *out)
{
    const struct sb_bytes data = decoder->data;
    const char *ring = out->data + decoder->reset_at,
               *stop = out->data + out->cap - 2 * COPY_MAX - WORD;
    const bool copies = decoder->copies;
    char *to = out->data + out->len;
    size_t bit = decoder->bit;

    for (uint64_t bits; to < stop && bit < 8 * data.len && !is_control(bits = peek(data, bit));) {
        if (!copies) {
            *to++ = (char)(bits >> 56);
            bit += bits >> 56 == 0xff ? 9 : 8;
            continue;
        }

        /* One peek holds two symbols, and waiting for it takes as long as decoding one. */
        unsigned first = decode_symbol(bits, ring, &to);
        bit += first;
        if (!is_control(bits << first))
            bit += decode_symbol(bits << first, ring, &to);
    }
    decoder->bit = bit;
    out->len = (size_t)(to - out->data);
}

enum sb_status sb_sldc_decompress(struct sb_bytes data, size_t most, struct sb_buf *out,
                                  struct sb_error *err)
{
    struct decoder decoder = {data, .reset_at = out->len, .copies = true};
    const size_t start = out->len;

    sb_buf_space(out, SB_MIN(4 * data.len, most));
    for (;;) {
        sb_buf_space(out, HISTORY);
        decode_data(&decoder, out);
        if (out->len - start > most)
            return sb_fail(err, SB_TOO_LARGE, "the SLDC data holds more than %zu bytes", most);
        if (decoder.bit + CONTROL_BITS > 8 * data.len)
            return sb_fail(err, SB_INVALID, "the SLDC data ends within its record");

        uint64_t bits = peek(data, decoder.bit);
        if (!is_control(bits))
            continue;
        decoder.bit += CONTROL_BITS;

        unsigned code = control_code(bits);
        if (code == END_OF_RECORD)
            return SB_OK;
        if (code > RESET_2)
            return sb_fail(err, SB_INVALID, "the SLDC data has the unexpected control symbol %u",
                           code);
        if (code == FLUSH || code == FILE_MARK)
            decoder.bit = (decoder.bit + 31) / 32 * 32;
        else
            decoder.copies = code == SCHEME_1 || code == RESET_1;
        if (code >= RESET_1)
            decoder.reset_at = out->len;
    }
}
