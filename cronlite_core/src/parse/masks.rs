//! From the values of an item to a mask, and from the masks of the fields to a pattern.

use std::hint::select_unpredictable as select;

use crate::Field;
use crate::pattern::{ALL_DAYS, ALL_WEEKDAYS, Extras, Pattern};

/// The fields that become masks, in the order they are written.
pub(super) const FIELDS: [Field; 6] =
    [Field::Second, Field::Minute, Field::Hour, Field::DayOfMonth, Field::Month, Field::DayOfWeek];

/// Every `step`th bit from `first` to `first + width`. Arguments beyond 63 wrap around.
#[inline(always)]
pub(super) fn stepped(first: u32, width: u32, step: u32) -> u64 {
    (MULTIPLES[step as usize % 64] & 2_u64.wrapping_shl(width).wrapping_sub(1)).wrapping_shl(first)
}

/// Applies Debian's two rules about fields that begin with `*`.
#[inline(always)]
pub(super) fn assemble(
    masks: [u64; 6],
    starred: [bool; 6],
    extras: Option<Box<Extras>>,
) -> Pattern {
    let [seconds, minutes, hours, days, months, weekdays] = masks;
    let [any_second, any_minute, any_hour, any_day, _, any_weekday] = starred;
    let (days, weekdays) = (days as u32, (weekdays | weekdays >> 7) as u8 & ALL_WEEKDAYS);
    let either_day = !(any_day | any_weekday);
    let daily = either_day & ((days == ALL_DAYS) | (weekdays == ALL_WEEKDAYS));
    Pattern {
        seconds,
        minutes,
        hours: hours as u32,
        days: select(daily, ALL_DAYS, days),
        months: months as u16,
        weekdays: select(daily, ALL_WEEKDAYS, weekdays),
        either_day: either_day & !daily,
        fixed: !(any_second | any_minute | any_hour),
        extras,
    }
}

/// Entry n has every nth bit set, from bit 0.
const MULTIPLES: [u64; 64] = {
    let mut table = [0; 64];
    let mut cell = 64;
    while cell < 64 * 64 {
        let (step, bit) = (cell / 64, cell % 64);
        table[step] |= ((bit % step == 0) as u64) << bit;
        cell += 1;
    }
    table
};

/// Which of the field's names `word` is the first three letters of.
#[inline(always)]
pub(super) fn name_index(field: Field, word: &[u8]) -> Option<u32> {
    let key = |name: &[u8]| u32::from_le_bytes([name[0], name[1], name[2], 0]) | 0x20_2020;
    // No early exit: which name it is cannot be predicted.
    let found = field.names().iter().enumerate().fold(0_u32, |found, (index, name)| {
        found | u32::from(key(name.as_bytes()) == key(word)) << index
    });
    (found != 0).then(|| found.trailing_zeros())
}
