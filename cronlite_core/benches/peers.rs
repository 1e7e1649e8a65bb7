//! Parse and search in Rust, on one thread, beside the crates `saffron`, `croner` and `cron`.

use std::hint::black_box;
use std::process::Command;
use std::time::Duration;

use chrono::{DateTime, Utc};
use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use cronlite_core::{Rule, Syntax, Timetable, Zone, parse};

/// 2027-03-17T14:23:11Z.
const AFTER: i64 = 1_805_293_391;

/// The expressions of the Python benchmark that all four crates accept.
fn corpus() -> Vec<String> {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/../../benches/engine_corpus.py");
    let output = Command::new("python3").arg(script).output().expect("python3 is on the PATH");
    let accepted = |text: &&str| {
        text.parse::<saffron::Cron>().is_ok()
            && text.parse::<croner::Cron>().is_ok()
            && format!("0 {text}").parse::<cron::Schedule>().is_ok()
    };
    let texts: Vec<_> = String::from_utf8_lossy(&output.stdout)
        .lines()
        .filter(accepted)
        .map(String::from)
        .collect();
    assert!(texts.len() > 50_000, "only {} expressions suit every crate", texts.len());
    texts
}

fn next(rule: &Rule) -> Option<i64> {
    Timetable { rule, zone: &Zone::UTC, holidays: None }.next(black_box(AFTER)).unwrap()
}

fn peers(criterion: &mut Criterion) {
    let texts = corpus();
    let with_seconds: Vec<_> = texts.iter().map(|text| format!("0 {text}")).collect();
    let after = DateTime::<Utc>::from_timestamp(AFTER, 0).unwrap();
    let syntax = Syntax::default();
    let mut group = criterion.benchmark_group("all");
    group
        .throughput(Throughput::Elements(texts.len() as u64))
        .sample_size(10)
        .warm_up_time(Duration::from_millis(300))
        .measurement_time(Duration::from_secs(2));
    macro_rules! each {
        ($name:literal, $inputs:expr, $call:expr) => {
            group.bench_function($name, |bencher| {
                bencher.iter(|| $inputs.iter().map($call).for_each(|result| _ = black_box(result)))
            });
        };
    }
    each!("cronlite", texts, |text| next(&parse(text, &syntax).unwrap()));
    each!("saffron", texts, |text| text
        .parse::<saffron::Cron>()
        .unwrap()
        .next_after(black_box(after)));
    each!("croner", texts, |text| text
        .parse::<croner::Cron>()
        .unwrap()
        .find_next_occurrence(black_box(&after), false)
        .ok());
    each!("cron", with_seconds, |text| text
        .parse::<cron::Schedule>()
        .unwrap()
        .after(black_box(&after))
        .next());

    let ours: Vec<_> = texts.iter().map(|text| parse(text, &syntax).unwrap()).collect();
    let saffron: Vec<saffron::Cron> = texts.iter().map(|text| text.parse().unwrap()).collect();
    each!("cronlite parse", texts, |text| parse(text, &syntax));
    each!("saffron parse", texts, |text| text.parse::<saffron::Cron>());
    each!("cronlite search", ours, next);
    each!("saffron search", saffron, |cron| cron.next_after(black_box(after)));
}

criterion_group!(benches, peers);
criterion_main!(benches);
