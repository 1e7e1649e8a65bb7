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
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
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

    /// Which of its names `word` is the first three letters of, in any case.
    #[inline(always)]
    pub(crate) fn name_index(self, word: &[u8]) -> Option<u32> {
        const fn key(name: &[u8]) -> u32 {
            u32::from_le_bytes([name[0], name[1], name[2], 0]) | 0x20_2020
        }
        const KEYS: [[u32; 12]; 7] = {
            let (mut keys, mut index) = ([[0; 12]; 7], 0);
            while index < 12 {
                keys[Field::Month as usize][index] = key(MONTHS[index].as_bytes());
                keys[Field::DayOfWeek as usize][index % 7] = key(WEEKDAYS[index % 7].as_bytes());
                index += 1;
            }
            keys
        };
        // No early exit, as the CPU cannot predict which name it is.
        let mut found = 0_u32;
        for (index, &name) in KEYS[self as usize].iter().enumerate() {
            found |= u32::from(name == key(word)) << index;
        }
        (found != 0).then(|| found.trailing_zeros())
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
