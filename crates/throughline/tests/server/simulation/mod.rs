//! The real runtime and store under seeded commands, faults and crashes, on a clock that skips each wait.
//!
//! `THROUGHLINE_SEEDS=0..10000` runs those seeds. `THROUGHLINE_SEEDS=17` replays one, and prints all that happens.

mod agents;
mod checks;
mod commands;
mod doubts;
mod life;
mod model;
mod store;
mod tabs;
mod world;

use std::{collections::BTreeMap, ops::Range, panic::catch_unwind, sync::Mutex, thread};

const USUAL_SEEDS: Range<u64> = 0..200;

/// What the seeds must come to. Without it, the checks would hold of runs in which little happens.
const MUST_HAPPEN: &[&str] = &[
    "acknowledged: answer",
    "acknowledged: approval",
    "acknowledged: browser result",
    "acknowledged: cancel",
    "acknowledged: claim",
    "acknowledged: delete",
    "acknowledged: edit",
    "acknowledged: edited approval",
    "acknowledged: rejection",
    "acknowledged: rename",
    "acknowledged: resend",
    "acknowledged: retry",
    "acknowledged: select version",
    "acknowledged: send",
    "acknowledged: sync",
    "client fault: disconnect",
    "client fault: hang-up",
    "client fault: overflow",
    "model fault: broken arguments",
    "model fault: context length",
    "model fault: cut",
    "model fault: error",
    "model fault: repeated call id",
    "model fault: restart",
    "model fault: silence",
    "reached: a browser call that expired",
    "reached: a comparison in mid-run",
    "reached: a queued message",
    "reached: a request with a summary",
    "reached: a snapshot with older messages",
    "reached: a tool cut by a crash",
    "reached: a withdrawn message",
    "reached: an approved tool in a sub-agent",
    "reached: an idempotent tool run again",
    "reached: an unknown outcome that was committed",
    "reached: an unknown outcome that was not committed",
    "refused: AlreadyDecided",
    "refused: Busy",
    "refused: OutcomeUnknown",
    "refused: Unavailable",
    "restart: crash",
    "restart: shutdown",
    "store fault: unavailable",
    "store fault: unknown, and not written",
    "store fault: unknown, and written",
    "tool run: confirm",
    "tool run: finish",
    "tool run: look",
    "tool run: note",
    "tool run: pay",
];

fn chosen_seeds() -> Range<u64> {
    let Ok(seeds) = std::env::var("THROUGHLINE_SEEDS") else { return USUAL_SEEDS };
    let number = |text: &str| text.parse::<u64>().expect("THROUGHLINE_SEEDS is a seed, or a range such as 0..10000");
    seeds.split_once("..").map_or_else(|| number(&seeds)..number(&seeds) + 1, |(from, to)| number(from)..number(to))
}

#[test]
fn every_guarantee_holds_through_random_commands_faults_and_crashes() {
    let seeds = chosen_seeds();
    let count = seeds.end - seeds.start;
    let (seeds, totals, failures) = (Mutex::new(seeds), Mutex::new(BTreeMap::new()), Mutex::new(BTreeMap::new()));
    let next_seed = || seeds.lock().unwrap().next();
    let work = || {
        while let Some(seed) = next_seed() {
            let outcome = catch_unwind(|| life::simulate(seed, count == 1));
            let (tally, violations) = outcome.unwrap_or_else(|_| (BTreeMap::new(), vec!["a panic".into()]));
            tally.into_iter().for_each(|(what, times)| *totals.lock().unwrap().entry(what).or_insert(0) += times);
            failures.lock().unwrap().extend(violations.into_iter().next().map(|first| (seed, first)));
        }
    };
    thread::scope(|scope| (0..thread::available_parallelism().unwrap().get()).for_each(|_| _ = scope.spawn(work)));

    let (totals, failures) = (totals.into_inner().unwrap(), failures.into_inner().unwrap());
    totals.iter().for_each(|(what, times)| println!("{times:>9} {what}"));
    failures.iter().take(20).for_each(|(seed, violation)| println!("THROUGHLINE_SEEDS={seed}: {violation}"));
    assert!(failures.is_empty(), "{} of {count} seeds failed", failures.len());
    if count >= USUAL_SEEDS.end {
        let missed = Vec::from_iter(MUST_HAPPEN.iter().filter(|what| !totals.contains_key(**what)));
        assert!(missed.is_empty(), "no seed came to {missed:?}");
    }
}

#[test]
fn a_seed_replays_the_same() {
    for seed in 0..5 {
        assert_eq!(life::simulate(seed, false), life::simulate(seed, false), "seed {seed}");
    }
}
