//! The cron engine of cronlite.
//!
//! [`parse`] turns text into a [`Rule`]. A [`Timetable`] joins a rule to a [`Zone`] and perhaps a
//! [`Calendar`], and answers every question about when it fires.
//!
//! Two kinds of `i64` appear throughout. An *instant* is Unix seconds. A *wall* time is what a
//! local clock shows, counted as if that clock were UTC: the instant plus the zone's offset.

#![warn(missing_docs)]

pub mod bulk;
mod calendar;
pub mod civil;
mod clock_changes;
mod explain;
mod field;
mod interval;
mod parse;
mod pattern;
mod problem;
#[cfg(feature = "python")]
mod process;
#[cfg(feature = "python")]
mod python;
mod timetable;
mod union;
mod wall_search;
mod warnings;
mod zone;
mod zoned_search;

pub use calendar::{Calendar, Holidays, OnHoliday};
pub use clock_changes::ClockChangeEffect;
pub use explain::{explain, explain_trigger};
pub use field::Field;
pub use interval::{Interval, Moment};
pub use parse::{
    Dialect, JobTrigger, ListEntry, MAX_LIST_LENGTH, Syntax, ZoneFinder, job_trigger, parse,
    parse_duration, parse_list, parse_then,
};
pub use pattern::Pattern;
pub use problem::{Fix, Problem, SearchError};
pub use timetable::{MAX_FIRINGS, Rule, Timetable};
pub use warnings::warnings;
pub use zone::{NamedZone, OffsetSource, Span, Zone};
pub use zoned_search::Position;
