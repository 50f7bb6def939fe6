//! Tickers.

use std::collections::BTreeSet;

use serde_json::json;

use super::*;

const HEADER: &str = "Symbol,Date,Close";

/// Three sectors of four tickers, named A0 to C3, in time order.
fn market(days: usize, has_price: impl Fn(&str, usize) -> bool) -> Vec<String> {
    let (mut random, mut prices, mut lines) = (fastrand::Rng::with_seed(9), [100.0; 12], Vec::new());
    for day in 0..days {
        let sectors = [(); 3].map(|()| random.f64() - 0.5);
        for (at, price) in prices.iter_mut().enumerate() {
            *price += sectors[at / 4] + 0.2 * (random.f64() - 0.5);
            let ticker = format!("{}{}", ["A", "B", "C"][at / 4], at % 4);
            lines.extend(has_price(&ticker, day).then(|| format!("{ticker},{},{price}", minutes(1440 * day))));
        }
    }
    lines
}

#[test]
fn sectors_are_found_with_no_count_given_and_keep_their_ids_across_a_restart() {
    let lines = market(80, |_, _| true);
    let scratch = with_csv(HEADER, &lines);
    // The cut is at a window's end, 2024-02-15.
    let (early, late) = lines.split_at(12 * 45);
    write_csv(&scratch, "early.csv", HEADER, early);
    write_csv(&scratch, "late.csv", HEADER, late);
    for (input, output) in [("in", "out"), ("early", "parts"), ("late", "parts")] {
        scratch.run(&format!("run --kind prices -i {input}.csv -o {output} --set window.size=28d")).succeeds();
    }
    assert_same_results(&scratch, "out", "parts");
    let members = scratch.table("out/members");
    let settled = members.iter().filter(|row| row["window_end"].as_str() > Some("2024-01-20"));
    let pairs: BTreeSet<_> =
        settled.map(|row| (&row["id"].as_str().unwrap()[..1], row["cluster_id"].as_i64())).collect();
    assert_eq!((pairs.len(), pairs.iter().map(|pair| pair.1).collect::<BTreeSet<_>>().len()), (3, 3));
}

#[test]
fn a_ticker_needs_four_fifths_of_the_days_with_any_reduction() {
    let scratch =
        with_csv(HEADER, market(50, |ticker, day| (ticker != "A0" || day >= 10) && (ticker != "C3" || day < 39)));
    for (at, reduction) in ["none", "pca:3", "aggregate:2", "fourier:20"].iter().enumerate() {
        let settings = format!("--set window.size=all --set series.reduction={reduction}");
        scratch.run(&format!("run --kind prices -i in.csv -o {at} {settings}")).succeeds();
        let members = scratch.table(&format!("{at}/members"));
        assert_eq!(column(&members, "cluster_id"), json!([1, 1, 1, 1, 2, 2, 2, 2, 3, 3, 3, null]), "{reduction}");
        assert_eq!(members[11]["reason"], "too_little_data");
    }
}

#[test]
fn the_last_price_of_a_step_counts_and_the_profile_starts_at_100() {
    let ticks = [(0, 7.0), (50, 10.0), (60, 99.0), (119, 20.0), (150, 15.0)];
    let scratch = with_csv(HEADER, ticks.map(|(minute, price)| format!("A,{},{price}", minutes(minute))));
    scratch.run("run --kind prices -i in.csv --set window.size=1d").succeeds();
    assert_eq!(latest(&scratch, "clusters")[0]["profile"], json!([100.0, 200.0, 150.0]));
    assert_eq!(latest(&scratch, "windows")[0]["profile_steps"][1], "2024-01-01T01:00:00Z");
}
