//! The fields of an expression, and what each may hold.

pub(crate) const MONTHS: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];
pub(crate) const WEEKDAYS: [&str; 7] =
    ["Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"];

/// One field of an expression.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Field {
    Second,
    Minute,
    Hour,
    DayOfMonth,
    Month,
    DayOfWeek,
    Year,
}

impl Field {
    /// The name in an error's `field` attribute.
    pub fn code(self) -> &'static str {
        ["second", "minute", "hour", "day_of_month", "month", "day_of_week", "year"][self as usize]
    }

    /// The name in messages.
    pub(crate) fn label(self) -> &'static str {
        ["second", "minute", "hour", "day of the month", "month", "weekday", "year"][self as usize]
    }

    /// The lowest and highest value. `sunday` is the number that the dialect starts weeks with.
    #[inline(always)]
    pub(crate) const fn bounds(self, sunday: u32) -> (u32, u32) {
        match self {
            Self::Second | Self::Minute => (0, 59),
            Self::Hour => (0, 23),
            Self::DayOfMonth => (1, 31),
            Self::Month => (1, 12),
            Self::DayOfWeek => (sunday, 7),
            Self::Year => (1970, 2199),
        }
    }

    /// The full names of its values, from the lowest.
    #[inline(always)]
    pub(crate) fn names(self) -> &'static [&'static str] {
        match self {
            Self::Month => &MONTHS,
            Self::DayOfWeek => &WEEKDAYS,
            _ => &[],
        }
    }
}
