//! A short cut for the expressions that most people write: values, ranges, steps and lists, with
//! single spaces. It gives up on anything else, and `fields` then decides.
//!
//! In a batch of different expressions the CPU mispredicts most branches of an ordinary parser,
//! which is most of its time. So this one finds all separators at once, skips the
//! bare stars, and reads each other item as `a-b/c` whether or not it has those parts.

use std::hint::select_unpredictable as select;

use wide::{bytemuck, u8x16};

use super::masks::{FIELDS, assemble, name_index, stepped};
use crate::{Field, Pattern};

const LONGEST: usize = 63;
/// What `*` reads as. No number of two digits is so large.
const STAR: u32 = 100;

/// Each field's lowest and highest value, and the mask of a bare `*`.
const LIMITS: [(u32, u32, u64); 6] = {
    let mut limits = [(0, 0, 0); 6];
    let mut at = 0;
    while at < 6 {
        let (min, max) = FIELDS[at].bounds(0);
        limits[at] = (min, max, (2 << (max - min)) - 1);
        at += 1;
    }
    limits
};

/// The value of a number's first byte. Any but a digit or `*` puts the number beyond `INVALID`.
const FIRST_BYTE_VALUES: [u16; 256] = {
    let mut leads = [INVALID as u16; 256];
    let mut digit = 0;
    while digit < 10 {
        leads[b'0' as usize + digit] = digit as u16;
        digit += 1;
    }
    leads[b'*' as usize] = STAR as u16;
    leads
};
const INVALID: u32 = 1000;

/// The text, followed by zeros so that an item can be read without bounds checks.
#[repr(align(16))]
struct Padded([u8; 80]);

/// Reads five fields, or six if `seconds` allows.
#[inline(always)]
pub(super) fn read(text: &[u8], seconds: bool) -> Option<Pattern> {
    if !(9..=LONGEST).contains(&text.len()) {
        return None;
    }
    let mut padded = Padded([0; 80]);
    let (mut spaces, mut commas, mut stars) = padded.load(text, 0);
    if text.len() > 32 {
        let more = padded.load(text, 32);
        (spaces, commas, stars) = (spaces | more.0, commas | more.1, stars | more.2);
    }
    let end = 1 << text.len();
    let field_starts = spaces << 1 | 1;
    let bare_stars = stars & field_starts & (spaces | end) >> 1;

    // Byte n of `starts` is where field n begins. Five fields take the places after the seconds.
    let (mut rest, mut starts) = (spaces, 0_u64);
    for field in 1..5 {
        starts |= u64::from(rest.trailing_zeros() + 1) << (8 * field);
        rest &= rest.wrapping_sub(1);
    }
    if starts >> 32 > LONGEST as u64 {
        return None;
    }
    let has_seconds = rest != 0;
    if !has_seconds {
        starts <<= 8;
    } else if seconds && rest.is_power_of_two() {
        starts |= u64::from(rest.trailing_zeros() + 1) << 40;
    } else {
        return None;
    }
    let begins = |marks: u64, field: usize| marks >> (starts >> (8 * field) & 63) & 1 != 0;
    let mut masks: [u64; 6] =
        std::array::from_fn(|field| select(begins(bare_stars, field), LIMITS[field].2, 0));
    let mut starred: [bool; 6] = std::array::from_fn(|field| begins(stars, field));
    if !has_seconds {
        (masks[0], starred[0]) = (1, false);
    }

    let separators = spaces | commas | end;
    let (mut items, mut valid) = ((field_starts | commas << 1) & !bare_stars, true);
    while items != 0 {
        let at = items.trailing_zeros() as usize;
        items &= items - 1;
        // Counts the later fields that begin at or before `at`, in all bytes at once.
        const ONES: u64 = 0x0101_0101_0100;
        let begun = (((at as u64 | 0x80) * ONES - starts) >> 7) & ONES;
        let field = ((begun.wrapping_mul(ONES) >> 48) as usize & 7).min(5);
        let (mask, stop, fits) = padded.item(at, field);
        masks[field] |= mask;
        valid &= fits & (separators.wrapping_shr(stop as u32) & 1 != 0) & (stop <= LONGEST);
    }
    valid.then(|| assemble(masks, starred, None))
}

impl Padded {
    /// Copies up to 32 bytes from `start`, and gives the places of their spaces, commas and stars.
    #[inline(always)]
    fn load(&mut self, text: &[u8], start: usize) -> (u64, u64, u64) {
        // A word that would run past the end is read earlier and shifted, so no length needs a loop.
        let word = |wanted: usize| {
            let at = wanted.min(text.len() - 8);
            let bytes = text[at..].first_chunk().copied().unwrap_or_default();
            u64::from_le_bytes(bytes).unbounded_shr(8 * (wanted - at) as u32).to_le()
        };
        let blocks =
            [start, start + 16].map(|at| bytemuck::cast::<_, u8x16>([word(at), word(at + 8)]));
        self.0[start..start + 32].copy_from_slice(bytemuck::bytes_of(&blocks));
        let find = |byte: u8| {
            let block = |at: usize| u64::from(blocks[at].simd_eq(u8x16::splat(byte)).to_bitmask());
            (block(0) | block(1) << 16) << start
        };
        (find(b' '), find(b','), find(b'*'))
    }

    /// The number of one or two digits at `at`, and where it stops.
    #[inline(always)]
    fn number(&self, at: usize) -> (u32, usize) {
        let lead = u32::from(FIRST_BYTE_VALUES[usize::from(self.0[at])]);
        let digit = u32::from(self.0[at + 1]).wrapping_sub(b'0'.into());
        (
            select(digit < 10, (lead * 10).wrapping_add(digit), lead),
            at + 1 + usize::from(digit < 10),
        )
    }

    /// The number or name at `at`, if it is `wanted`, and where it stops.
    #[inline(always)]
    fn value(&self, at: usize, field: usize, wanted: bool) -> (u32, usize) {
        if self.0[at] & select(wanted, 0x40, 0) == 0 {
            return self.number(at);
        }
        let named = |wanted: Field| {
            let value = name_index(wanted, &self.0[at..at + 3])
                .map_or(INVALID, |index| index + wanted.bounds(0).0);
            select(field == wanted as usize, value, INVALID)
        };
        (named(Field::Month).min(named(Field::DayOfWeek)), at + 3)
    }

    /// The mask of the item at `at`, where it stops, and whether it is valid.
    #[inline(always)]
    fn item(&self, at: usize, field: usize) -> (u64, usize, bool) {
        let (min, max, _) = LIMITS[field];
        let (first, at) = self.value(at, field, true);
        let (star, dash) = (first == STAR, self.0[at] == b'-');
        let (second, after) = self.value(at + 1, field, dash);
        let at = select(dash, after, at);
        let slash = self.0[at] == b'/';
        let (step, after) = self.number(at + 1);
        let (step, stop) = (select(slash, step, 1), select(slash, after, at));

        let low = select(star, min, first);
        let high = select(dash, second, select(star | slash, max, first));
        let valid = (min <= low)
            & (low <= high)
            & (high <= max)
            & (step.wrapping_sub(1) < 63)
            & !(star & dash);
        (stepped(low.wrapping_sub(min), high.wrapping_sub(low), step), stop, valid)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use crate::{Rule, Syntax};

    fn item() -> &'static str {
        r"(\*|[0-7]|[1-7]|[1-7]|[0-6][0-9]|JAN|dec|SUN|fri)(-([0-9]|7|[1-6][0-9]|DEC|sat))?(/[0-9]{1,2})?"
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 30_000, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn whatever_the_short_cut_reads_the_full_parser_reads_alike(
            mut fields in prop::collection::vec(prop_oneof![r"\*", "[1-7](,[1-7]){0,9}"], 4..8),
            odd in prop::collection::vec(prop_oneof![9 => item(), 1 => "[-*/, 0-9L?\t\0]{0,4}"], 1..3),
            place: prop::sample::Index,
        ) {
            *place.get_mut(&mut fields) = odd.join(",");
            let text = fields.join(" ");
            if let Some(pattern) = super::read(text.as_bytes(), true) {
                prop_assert_eq!(Ok(Rule::Pattern(pattern)), crate::parse::read(&text, &Syntax::default(), &mut |_| ()));
            }
        }
    }

    #[test]
    fn the_short_cut_takes_the_common_forms() {
        let long = "1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17 0-23/2 * jan-JUN 5/10";
        for text in ["* * * * *", "*/15 9-17 * * MON-FRI", "0 0 12 1,15 * *", long] {
            assert!(super::read(text.as_bytes(), true).is_some(), "{text}");
        }
    }
}
