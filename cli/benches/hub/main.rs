//! Times a release build of the hub from outside, through `bus.sock`. `ops/bench` runs it.

mod agents;
mod board;
mod floor;
mod growth;
mod hub;
mod machines;
mod measure;
mod peer;
mod race;
mod tokens;
mod web;
mod whole;

use std::process::ExitCode;

const ROWS: &[(&str, fn())] = &[
    ("peer", race::race),
    ("create", board::create),
    ("writers", board::writers),
    ("deaf", board::deaf),
    ("list", board::list),
    ("idle", board::idle),
    ("start", board::start),
    ("cli", board::cli),
    ("hook", agents::hook),
    ("handover", agents::handover),
    ("whole", whole::task),
    ("tokens", tokens::by_role),
    ("runner", agents::runner),
    ("streams", agents::streams),
    ("machines", machines::fleet),
    ("growth", growth::growth),
    ("queue", growth::queue),
    ("web", web::inbox),
];

fn main() -> ExitCode {
    let wanted: Vec<_> =
        std::env::args().skip(1).filter(|word| word != "--bench").map(|it| it.to_lowercase()).collect();
    if wanted == [floor::SERVE] {
        floor::serve();
    }
    let names: Vec<_> = ROWS.iter().map(|(name, _)| *name).collect();
    if let Some(unknown) = wanted.iter().find(|word| !names.contains(&word.as_str())) {
        eprintln!("Error: There is no row called '{unknown}'.\nHint: Choose from: {}.", names.join(" "));
        return ExitCode::from(2);
    }
    for (name, row) in ROWS.iter().filter(|(name, _)| wanted.is_empty() || wanted.iter().any(|word| word == name)) {
        let load = std::fs::read_to_string("/proc/loadavg").unwrap();
        println!("{name} (load average {})", load.split(' ').next().unwrap());
        row();
    }
    ExitCode::SUCCESS
}
