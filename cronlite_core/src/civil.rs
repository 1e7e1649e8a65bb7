//! Gregorian date arithmetic, with the days of a month as a bit mask.

use std::hint::select_unpredictable as select;

/// Seconds in a day.
pub const DAY: i64 = 86_400;
/// The first year that Python can hold.
pub const FIRST_YEAR: i32 = 1;
/// The last year that Python can hold.
pub const LAST_YEAR: i32 = 9999;
/// The wall time 0001-01-01T00:00:00.
pub const FIRST_WALL: i64 = -62_135_596_800;
/// The wall time 9999-12-31T23:59:59.
pub const LAST_WALL: i64 = 253_402_300_799;
/// The days after which dates and weekdays repeat: 400 years.
pub const CYCLE_DAYS: i64 = 146_097;

/// Days from 1 March of the year -400 to 1970. Counting from there keeps every sum unsigned, and
/// puts the leap day last in its year.
const EPOCH_SHIFT: i32 = 719_468 + CYCLE_DAYS as i32;

/// One month of one year.
#[derive(Clone, Copy, Debug)]
pub struct Month {
    /// The year.
    pub year: i32,
    /// From 1 for January.
    pub number: u32,
    /// Its number of days.
    pub length: u32,
    /// The weekday of its first day, from 0 for Sunday.
    pub first_weekday: u32,
    /// Its first day, counted from 1970.
    pub first_day: i32,
}

impl Month {
    /// The month `number` of `year`.
    #[inline(always)]
    pub fn new(year: i32, number: u32) -> Self {
        const DAYS_SINCE_MARCH: [u16; 13] =
            [0, 306, 337, 0, 31, 61, 92, 122, 153, 184, 214, 245, 275];
        let years = (year + 400) as u32 - u32::from(number < 3);
        let centuries = years / 100;
        let day = years * 365 + years / 4 - centuries
            + centuries / 4
            + u32::from(DAYS_SINCE_MARCH[number as usize]);
        Self::starting(year, number, day)
    }

    /// `day` is its first, counted from `EPOCH_SHIFT` days before 1970.
    #[inline(always)]
    fn starting(year: i32, number: u32, day: u32) -> Self {
        const LENGTHS: [u8; 13] = [0, 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31];
        let leap = (year & 3 == 0) & ((year % 25 != 0) | (year & 15 == 0));
        Self {
            year,
            number,
            length: u32::from(LENGTHS[number as usize]) + u32::from(leap & (number == 2)),
            first_weekday: (day + 3) % 7,
            first_day: day as i32 - EPOCH_SHIFT,
        }
    }

    /// The month after this one.
    pub fn following(&self) -> Self {
        Self::new(self.year + i32::from(self.number == 12), self.number % 12 + 1)
    }

    /// The month before this one.
    pub fn preceding(&self) -> Self {
        Self::new(self.year - i32::from(self.number == 1), (self.number + 10) % 12 + 1)
    }

    /// Every day of the month, as a mask in which bit 0 is the first.
    #[inline]
    pub fn all_days(&self) -> u32 {
        (1 << self.length) - 1
    }

    /// The days that fall on `weekdays`, a mask in which bit 0 is Sunday.
    #[inline]
    pub fn days_on(&self, weekdays: u8) -> u32 {
        let twice = u32::from(weekdays) * 0x81;
        let first_week = (twice >> self.first_weekday) & 0x7f;
        first_week.wrapping_mul(0x1020_4081) & self.all_days()
    }

    /// The wall time `seconds` into the day that has bit `day`.
    #[inline]
    pub fn wall(&self, day: u32, seconds: u32) -> i64 {
        (i64::from(self.first_day) + i64::from(day)) * DAY + i64::from(seconds)
    }
}

/// A wall time as date and time fields.
#[derive(Clone, Copy, Debug)]
pub struct Civil {
    /// The year and month.
    pub month: Month,
    /// From 0 for the first of the month, like the bits of a mask of days.
    pub day: u32,
    /// From 0 to 23.
    pub hour: u32,
    /// From 0 to 59.
    pub minute: u32,
    /// From 0 to 59.
    pub second: u32,
}

impl Civil {
    /// Splits a wall time, which may lie a few years outside the years 1 to 9999.
    #[inline(always)]
    pub fn new(wall: i64) -> Self {
        let shifted = (wall + i64::from(EPOCH_SHIFT) * DAY) as u64;
        let (days, time) = ((shifted / DAY as u64) as u32, (shifted % DAY as u64) as u32);
        // A century is a quarter of the cycle, and a year a quarter of 1,461 days.
        let quarters = 4 * days + 3;
        let (century, in_century) =
            (quarters / CYCLE_DAYS as u32, (quarters % CYCLE_DAYS as u32) | 3);
        let (year, since_march) = (century * 100 + in_century / 1461, in_century % 1461 / 4);
        let months = (5 * since_march + 2) / 153;
        let day = since_march - (153 * months + 2) / 5;
        let (year, number) = (
            year as i32 - 400 + i32::from(months >= 10),
            select(months >= 10, months.wrapping_sub(9), months + 3),
        );
        Self {
            month: Month::starting(year, number, days - day),
            day,
            hour: time / 3600,
            minute: time / 60 % 60,
            second: time % 60,
        }
    }

    /// Seconds since midnight.
    pub fn time(&self) -> u32 {
        self.hour * 3600 + self.minute * 60 + self.second
    }

    /// The wall time in seconds.
    pub fn wall(&self) -> i64 {
        self.month.wall(self.day, self.time())
    }
}

/// The positions of a mask's set bits, lowest first.
pub(crate) fn bits(mask: impl Into<u64>) -> impl Iterator<Item = u32> + Clone {
    let mut mask = mask.into();
    std::iter::from_fn(move || {
        let bit = (mask != 0).then(|| mask.trailing_zeros());
        mask &= mask.wrapping_sub(1);
        bit
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_day_of_every_year_agrees_with_jiff() {
        let mut date = jiff::civil::date(1, 1, 1);
        for wall in (FIRST_WALL..LAST_WALL - DAY).step_by(DAY as usize) {
            let Civil { month, day, .. } = Civil::new(wall);
            let weekday = date.weekday().to_sunday_zero_offset() as u32;
            assert_eq!(
                (month.year, month.number, day + 1, month.length),
                (
                    date.year().into(),
                    date.month() as u32,
                    date.day() as u32,
                    date.days_in_month() as u32
                )
            );
            assert_eq!((month.first_weekday + day) % 7, weekday);
            assert_eq!(month.wall(day, 0), wall);
            date = date.tomorrow().unwrap();
        }
    }
}
