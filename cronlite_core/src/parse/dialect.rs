//! The dialects, and the facts that tell them apart.

use crate::Field::{self, DayOfMonth, DayOfWeek, Hour, Minute, Month, Second, Year};

/// Which scheduler's reading of an expression to use.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Dialect {
    /// Five fields, or six with seconds first. Sunday is 0 or 7.
    #[default]
    Cron,
    /// Seconds first, and perhaps a year last. Sunday is 1.
    Quartz,
    /// No seconds, and the year last. Sunday is 1.
    Aws,
    /// Five fields, then perhaps seconds, then perhaps a year. Sunday is 0 or 7.
    Croniter,
    /// A timer's `OnCalendar`: weekdays, a date, a time and a zone.
    Systemd,
}

impl Dialect {
    /// Each dialect under its public name.
    pub const NAMED: [(&str, Self); 5] = [
        ("cron", Self::Cron),
        ("quartz", Self::Quartz),
        ("aws", Self::Aws),
        ("croniter", Self::Croniter),
        ("systemd", Self::Systemd),
    ];

    pub(crate) fn name(self) -> &'static str {
        Self::NAMED[self as usize].0
    }

    /// Whether it has Quartz's weekday numbers and its rule for `?`.
    #[inline(always)]
    pub(crate) fn follows_quartz(self) -> bool {
        matches!(self, Self::Quartz | Self::Aws)
    }

    /// The fields of an expression of `count` words, in the order they are written.
    #[inline(always)]
    pub(crate) fn fields(self, count: usize) -> Option<&'static [Field]> {
        const SECONDS_FIRST: [Field; 7] =
            [Second, Minute, Hour, DayOfMonth, Month, DayOfWeek, Year];
        const SECONDS_LAST: [Field; 7] = [Minute, Hour, DayOfMonth, Month, DayOfWeek, Second, Year];
        match (self, count) {
            (Self::Cron, 5) | (Self::Croniter, 5..=7) => Some(&SECONDS_LAST[..count]),
            (Self::Cron, 6) | (Self::Quartz, 6 | 7) => Some(&SECONDS_FIRST[..count]),
            (Self::Aws, 6) => Some(&SECONDS_FIRST[1..]),
            _ => None,
        }
    }

    /// The lowest and highest value of each field, which is also what its `*` covers.
    #[inline(always)]
    pub(crate) fn all_bounds(self) -> &'static [(u32, u32); 7] {
        const fn with(weekdays: (u32, u32), last_year: u32) -> [(u32, u32); 7] {
            [(0, 59), (0, 59), (0, 23), (1, 31), (1, 12), weekdays, (1970, last_year)]
        }
        match self {
            Self::Cron | Self::Systemd => &const { with((0, 7), 2199) },
            Self::Quartz | Self::Aws => &const { with((1, 7), 2199) },
            Self::Croniter => &const { with((0, 6), 2099) },
        }
    }

    #[inline(always)]
    pub(crate) fn bounds(self, field: Field) -> (u32, u32) {
        self.all_bounds()[field as usize]
    }

    /// A seed for `H` from a name. Changing either hash would move every job that uses `H`.
    pub fn seed_from(self, name: &[u8]) -> u64 {
        if self == Self::Croniter {
            return crc32fast::hash(name).into();
        }
        // FNV-1a.
        name.iter().fold(0xcbf2_9ce4_8422_2325, |hash, &byte| {
            (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3)
        })
    }
}
