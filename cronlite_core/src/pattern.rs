//! The fields of an expression as bit masks, and the days and times of day that they allow.

use std::hint::select_unpredictable as select;

use crate::civil::{Civil, Month, bits};

pub(crate) const ALL_SIXTY: u64 = (1 << 60) - 1;
pub(crate) const ALL_HOURS: u32 = (1 << 24) - 1;
pub(crate) const ALL_DAYS: u32 = (1 << 31) - 1;
pub(crate) const ALL_MONTHS: u16 = (1 << 12) - 1;
pub(crate) const ALL_WEEKDAYS: u8 = (1 << 7) - 1;
pub(crate) const MONDAY_TO_FRIDAY: u8 = 0b011_1110;

/// Parsed fields. In each mask bit 0 is the lowest value: minute 0, the 1st, January, Sunday.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Pattern {
    pub(crate) seconds: u64,
    pub(crate) minutes: u64,
    pub(crate) hours: u32,
    pub(crate) days: u32,
    pub(crate) months: u16,
    pub(crate) weekdays: u8,
    /// Whether one day field is enough. Debian's cron asks for both if either begins with `*`.
    pub(crate) either_day: bool,
    /// Whether no time field begins with `*`, which decides what a clock change does.
    pub(crate) fixed: bool,
    pub(crate) extras: Option<Box<Extras>>,
}

/// The rare items (`L`, `W`, `#`, years). They are boxed to keep `Pattern` small.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Extras {
    /// Bit n is `L-n`.
    pub from_end: u32,
    /// Bit n - 1 is `nW`.
    pub nearest: u32,
    /// Whether `nW` takes a shorter month's last day for day n, as croniter does.
    pub nearest_or_last: bool,
    /// Bit n is `LW-n`: n days before the last business day, but not before the 1st.
    pub before_last_business_day: u32,
    /// Bit n is `L-nW`, so bit 0 is `LW`.
    pub nearest_from_end: u32,
    /// The weekdays of `#1` to `#5`.
    pub nth: [u8; 5],
    /// The weekdays of `nL`.
    pub last: u8,
    /// In order; empty for every year.
    pub years: Vec<u16>,
}

impl Extras {
    pub fn add_years(&mut self, first: u32, last: u32, step: u32) {
        self.years.extend((first..=last).step_by(step as usize).map(|year| year as u16));
        self.years.sort_unstable();
        self.years.dedup();
    }

    pub fn has_days_of_month(&self) -> bool {
        self.from_end != 0 || self.has_business_days()
    }

    pub fn has_business_days(&self) -> bool {
        self.nearest | self.nearest_from_end | self.before_last_business_day != 0
    }

    pub fn has_weekdays(&self) -> bool {
        self.nth != [0; 5] || self.last != 0
    }

    fn days_of_month(&self, month: &Month, business: u32) -> u32 {
        let from_end = |mask: u32| mask.reverse_bits() >> (32 - month.length);
        let too_late = self.nearest_or_last && self.nearest > month.all_days();
        let targets = (self.nearest & month.all_days())
            | from_end(self.nearest_from_end | u32::from(too_late));
        let before_last = bits(self.before_last_business_day)
            .filter_map(|days| Some(1 << business.checked_ilog2()?.saturating_sub(days)));
        let found = bits(targets).map(|day| nearest(business, day)).chain(before_last);
        found.fold(from_end(self.from_end), |days, day| days | day)
    }

    fn days_of_week(&self, month: &Month) -> u32 {
        let last = month.days_on(self.last) & (0x7f << (month.length - 7));
        let weeks = self.nth.iter().zip([0, 7, 14, 21, 28]);
        weeks.fold(last, |days, (&weekdays, start)| {
            days | (month.days_on(weekdays) & (0x7f << start))
        })
    }
}

/// The bit of `business` that is nearest to `day`; the earlier one in a tie.
fn nearest(business: u32, day: u32) -> u32 {
    let (later, earlier) = (business >> day, business << (31 - day));
    match (later.trailing_zeros(), earlier.leading_zeros()) {
        (32, 32) => 0,
        (ahead, back) if ahead < back => 1 << (day + ahead),
        (_, back) => 1 << (day - back),
    }
}

impl Pattern {
    /// The days of `month` that the two day fields allow. `business` gives the days that `W` counts.
    #[inline(always)]
    pub(crate) fn days_in(&self, month: &Month, business: impl FnOnce() -> u32) -> u32 {
        let (mut by_date, mut by_weekday) =
            (self.days & month.all_days(), month.days_on(self.weekdays));
        if let Some(extras) = &self.extras {
            if extras.has_days_of_month() {
                by_date |= extras.days_of_month(month, business());
            }
            if extras.has_weekdays() {
                by_weekday |= extras.days_of_week(month);
            }
        }
        select(self.either_day, by_date | by_weekday, by_date & by_weekday)
    }

    /// The years of the year field; empty for every year.
    #[inline]
    pub(crate) fn years(&self) -> &[u16] {
        self.extras.as_ref().map_or(&[], |extras| &extras.years)
    }

    #[inline(always)]
    pub(crate) fn allows_month(&self, month: &Month) -> bool {
        let years = self.years();
        (self.months >> (month.number - 1) & 1 != 0)
            & (years.is_empty() || years.binary_search(&(month.year as u16)).is_ok())
    }

    /// Whether any month has a matching day. The 400-year cycle starts each length of each month on
    /// every weekday, so trying those shapes is a proof.
    #[cold]
    pub(crate) fn has_any_day(&self) -> bool {
        let lengths = [(0xad5, 31), (0x528, 30), (0x2, 29), (0x2, 28)];
        lengths.iter().filter(|(months, _)| self.months & months != 0).any(|&(_, length)| {
            (0..7).any(|first_weekday| {
                let shape = Month { year: 0, number: 1, length, first_weekday, first_day: 0 };
                self.days_in(&shape, || shape.days_on(MONDAY_TO_FRIDAY)) != 0
            })
        })
    }

    #[inline(always)]
    pub(crate) fn first_time(&self) -> u32 {
        self.hours.trailing_zeros() * 3600
            + self.minutes.trailing_zeros() * 60
            + self.seconds.trailing_zeros()
    }

    #[inline(always)]
    pub(crate) fn last_time(&self) -> u32 {
        highest(self.hours.into()) * 3600 + highest(self.minutes) * 60 + highest(self.seconds)
    }

    /// Whether there is a time of day at or after `from`, and the first one.
    ///
    /// It has no branches, because over many expressions the CPU could not predict them.
    #[inline(always)]
    pub(crate) fn time_from(&self, from: &Civil) -> (bool, u32) {
        let (hours, minutes) = (self.hours >> from.hour, self.minutes >> from.minute);
        let seconds = self.seconds >> from.second;
        let this_minute = (u64::from(hours) & minutes & 1 != 0) & (seconds != 0);
        let later_minute = (hours & 1 != 0) & (minutes > 1);
        let this_hour = this_minute | later_minute;
        let hour = from.hour + select(this_hour, 0, (hours & !1).trailing_zeros());
        let minute = select(
            later_minute,
            from.minute + (minutes & !1).trailing_zeros(),
            self.minutes.trailing_zeros(),
        );
        let minute = select(this_minute, from.minute, minute);
        let second = select(
            this_minute,
            from.second + seconds.trailing_zeros(),
            self.seconds.trailing_zeros(),
        );
        (this_hour | (hours > 1), hour * 3600 + minute * 60 + second)
    }

    /// Whether there is a time of day at or before `until`, and the last one.
    #[inline(always)]
    pub(crate) fn time_until(&self, until: &Civil) -> (bool, u32) {
        let hours = u64::from(self.hours) & below(until.hour);
        let minutes = self.minutes & below(until.minute);
        let seconds = self.seconds & below(until.second + 1);
        let in_hour = self.hours >> until.hour & 1 != 0;
        let this_minute = in_hour & (self.minutes >> until.minute & 1 != 0) & (seconds != 0);
        let earlier_minute = in_hour & (minutes != 0);
        let this_hour = this_minute | earlier_minute;
        let hour = select(this_hour, until.hour, highest(hours));
        let minute = select(
            this_minute,
            until.minute,
            highest(select(earlier_minute, minutes, self.minutes)),
        );
        let second = highest(select(this_minute, seconds, self.seconds));
        (this_hour | (hours != 0), hour * 3600 + minute * 60 + second)
    }

    /// Each time of day in seconds, in order.
    pub(crate) fn times(&self) -> impl Iterator<Item = u32> {
        let minutes =
            bits(self.hours).flat_map(|hour| bits(self.minutes).map(move |at| hour * 60 + at));
        minutes.flat_map(|minute| bits(self.seconds).map(move |second| minute * 60 + second))
    }

    pub(crate) fn times_per_day(&self) -> u32 {
        self.hours.count_ones() * self.minutes.count_ones() * self.seconds.count_ones()
    }

    /// How many times of day lie strictly before `end`.
    pub(crate) fn times_before(&self, end: &Civil) -> u32 {
        let in_hour = self.hours >> end.hour & 1;
        let in_minute = in_hour & (self.minutes >> end.minute) as u32;
        let minutes = (u64::from(self.hours) & below(end.hour)).count_ones()
            * self.minutes.count_ones()
            + in_hour * (self.minutes & below(end.minute)).count_ones();
        minutes * self.seconds.count_ones()
            + in_minute * (self.seconds & below(end.second)).count_ones()
    }

    /// The shortest gap between two times of the same day.
    pub(crate) fn shortest_gap_in_a_day(&self) -> Option<u32> {
        let mut shortest = None;
        // How far the last firing of a minute, and then of an hour, lies after its first.
        let mut spread = 0;
        for (mask, unit) in [(self.seconds, 1), (self.minutes, 60), (self.hours.into(), 3600)] {
            let gaps = bits(mask).zip(bits(mask).skip(1)).map(|(a, b)| (b - a) * unit - spread);
            shortest = gaps.chain(shortest).min();
            spread += (highest(mask) - mask.trailing_zeros()) * unit;
        }
        shortest
    }
}

/// The position of the highest set bit; 0 if there is none.
#[inline(always)]
pub(crate) fn highest(mask: u64) -> u32 {
    (mask | 1).ilog2()
}

/// Every bit lower than `bit`.
#[inline(always)]
pub(crate) fn below(bit: u32) -> u64 {
    (1 << bit) - 1
}
