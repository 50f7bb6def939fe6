//! Prices: a row is one ticker over the window, and its feature values are its large moves.

mod decode;
mod jumps;
mod moves;
mod timeline;

use std::sync::{Arc, Mutex};

use foldhash::HashSet;
use itertools::Itertools;
use jiff::tz::TimeZone;
use rayon::prelude::*;
use xxhash_rust::xxh3::xxh3_64;

use self::decode::{NAMING, Scratch, presence};
#[cfg(test)]
pub use self::decode::{USUAL_IDS, USUAL_VALUES};
use self::timeline::Timeline;
use super::series::{self, Columns, Fault, HeldSeries, Reading, Steps};
use super::{
    Closing, Costs, Description, Events, Gathered, Kind, Method, Roles, Row, RowBlock, Rows, Run, SeriesFacts,
    Standing, each_record,
};
use crate::cluster::MethodName;
use crate::error::{Error, Result};
use crate::fits::{Order, Round, Threshold};
use crate::matrix::{Ix, Patterns, RowIx};
use crate::model::{Reason, Reject, Span};
use crate::pool::lock;
use crate::record::{Opener, Record, Settled};
use crate::settings::{Normalisation, Representation, SeriesSettings, Settings};
use crate::window::{Contents, Shape, WindowDefaults};

const USUAL_MIN_SHARE: f64 = 0.8;
/// A series needs two steps to have a shape.
const FEWEST_STEPS: usize = 2;
const LABEL_TICKERS: usize = 4;
const MOST_WARNINGS: usize = 100;
const TICKERS_FOR_A_TASK: usize = 128;
const EXAMPLES: usize = 8;
/// Markets close for a weekend and a holiday.
const LONGEST_CLOSURE_DAYS: i64 = 4;

pub struct Prices {
    columns: Columns,
    has_daily_steps: bool,
    /// The hashes of the flaws that the log has named.
    told: Mutex<HashSet<u64>>,
    zone: TimeZone,
    settings: SeriesSettings,
    steps: Steps,
    resolution: Span,
    from_files: bool,
    costs: Costs,
    method: Method,
}

impl Prices {
    pub fn new(common: &Settings) -> Result<Self> {
        let settings = &common.series;
        let size = match common.window.shape(Self::WINDOW)? {
            Shape::Sliding { size, .. } => Some(size),
            Shape::All => None,
        };
        if let Some(step) = settings.step.filter(|&step| step == Span::ZERO || size.is_some_and(|size| step >= size)) {
            return Err(Error::setting("series.step", format!("{step} is not above zero and below window.size")));
        }
        let method = common.cluster.method(MethodName::Agglomerative);
        if !method.takes_series() {
            let problem = format!("{method} cannot compare series of prices; choose agglomerative or tsne-dbscan");
            return Err(Error::setting("cluster.method", problem));
        }
        let step = settings.step.or(size.map(timeline::step_for)).unwrap_or(Span::DAY);
        let rounds = [Round::fixed(0.95, Threshold::Count(2), 8, Order::Rarest)];
        Ok(Self {
            columns: Columns::new(common, &NAMING, presence)?,
            has_daily_steps: step.whole_days().is_some(),
            told: Mutex::default(),
            zone: common.timezone.clone(),
            settings: settings.clone(),
            steps: Steps::new(settings, Representation::Derivative, Normalisation::Piecewise),
            resolution: if step == Span::DAY { step * LONGEST_CLOSURE_DAYS } else { step },
            from_files: common.from_files,
            costs: costs(settings),
            method: Method::new(common, &rounds, method)?,
        })
    }

    /// Once for each, though it stays in many windows.
    fn warn_of(&self, ticker: &str, flaw: &str) {
        let mut told = lock(&self.told);
        if told.len() < MOST_WARNINGS && told.insert(xxh3_64(format!("{ticker} {flaw}").as_bytes())) {
            let more =
                if told.len() == MOST_WARNINGS { "; from here on, only members.flaws has such news" } else { "" };
            tracing::warn!("{ticker:?} has a {flaw}, which counts as no gain or loss{more}");
        }
    }
}

fn costs(settings: &SeriesSettings) -> Costs {
    // A ticker that is clustered has a place for every step, whether it has a price there or not.
    let steps_for_a_price = 1.0 / settings.min_share(USUAL_MIN_SHARE).get().max(0.002);
    Costs {
        held: Contents { events: 16, rows: 900, bytes: 1, ..Contents::NONE },
        closing: Contents { events: (24.0 + 48.0 * steps_for_a_price) as usize, rows: 700, ..Contents::NONE },
    }
}

impl Kind for Prices {
    type Body = Reading;
    type Held = HeldSeries<false>;
    type Carry = ();
    type Scratch = Scratch;

    const WINDOW: WindowDefaults = WindowDefaults {
        size: Span::from_micros(365 * Span::DAY.micros()),
        slide: Span::from_micros(7 * Span::DAY.micros()),
        lateness: Span::DAY,
        from_rate: false,
        // Exports often repeat a long history.
        max_late: 1.0,
    };

    fn method(&self) -> &Method {
        &self.method
    }

    fn opener(&self) -> &Arc<Opener> {
        &self.columns.opener
    }

    fn decode(&self, message: &Record, scratch: &mut Scratch, events: &mut Events<Reading>) -> Result<(), Reject> {
        each_record(self.opener(), message, events, |record, events| self.read(record, scratch, events))
    }

    fn roles(&self, record: &Record) -> Roles {
        self.columns.roles(record)
    }

    fn settle(&self, record: &Record, scratch: &mut Scratch, settled: &mut Settled) {
        self.columns.settle(record, &mut scratch.shared, settled);
        settled.is_daily = self.whether_daily(record, scratch);
    }

    fn rows(&self, held: &mut Self::Held, (): &mut (), Closing { window, run, .. }: Closing) -> Result<Rows> {
        let tickers = series::present(&held.series, window);
        let points: Vec<_> =
            tickers.par_iter().with_min_len(TICKERS_FOR_A_TASK).map(|(_, series)| series.within(window)).collect();
        let step = self.settings.step.unwrap_or_else(|| timeline::step_for(window.end - window.start));
        let timeline = Timeline::new(points.iter().map(Vec::as_slice), window, step, &self.zone);
        let needed = self.settings.min_share(USUAL_MIN_SHARE).of(timeline.names.len()).max(FEWEST_STEPS);
        let (mut block, mut pattern_of, mut faults) = (RowBlock::default(), Vec::new(), Vec::new());
        let mut clustered = Vec::<Arc<[f64]>>::new();
        let prices: Vec<_> =
            points.par_iter().with_min_len(TICKERS_FOR_A_TASK).map(|it| timeline.prices(it, needed)).collect();
        for ((&(ticker, series), points), prices) in tickers.iter().zip(points).zip(prices) {
            let fault = Fault::of_clashes(series, points.len(), window);
            let levels = match &fault {
                Some(fault) => Err(fault.reason),
                None => prices.ok_or(Reason::TooLittleData),
            };
            faults.extend(fault.map(|fault| (ticker, fault)));
            clustered.extend(levels.clone());
            pattern_of.push(levels.map(|_| RowIx::new(clustered.len() - 1)));
            let last = points[points.len() - 1];
            block.push([&**ticker], last.time, last.attributes.source.kept.clone());
            block.series.push(SeriesFacts { readings: points.len() as u32, ..SeriesFacts::default() });
        }
        held.faults.report(&faults, tickers.len(), self.from_files && run == Run::Bounded)?;
        let flaws = jumps::mend(&mut clustered, timeline.names.len());
        for (row, pattern) in pattern_of.iter().enumerate() {
            block.levels.push(pattern.ok().map(|it| clustered[it.index()].clone()));
            let own =
                pattern.iter().flat_map(|it| &flaws[it.index()]).map(|(step, flaw)| flaw.at(&timeline.names[*step]));
            block.flaws.push([&*own.inspect(|flaw| self.warn_of(tickers[row].0, flaw)).join("; ")]);
        }
        let vectors = || Some(self.steps.vectors(clustered.iter().map(|prices| &**prices)));
        let (vectors, moves) = rayon::join(vectors, || moves::large(&clustered, &timeline.names));
        let patterns = Patterns { vectors, ..moves };
        Ok(Rows::in_order(vec![block], pattern_of, patterns, timeline.names))
    }

    /// A ticker may come back after any time.
    fn standing(_: &Self::Held, _: Row, _: Closing) -> Standing {
        Standing::Open
    }

    fn describe(&self, rows: &Rows, cluster: &Gathered) -> Description {
        let tickers = cluster.members.iter().map(|&member| rows.get(member).id());
        let mut label = tickers.clone().take(LABEL_TICKERS).collect::<Vec<_>>().join(", ");
        if cluster.members.len() > LABEL_TICKERS {
            label += &format!(" and {} more", cluster.members.len() - LABEL_TICKERS);
        }
        let prices: Vec<_> = cluster.members.iter().filter_map(|&member| rows.get(member).levels()).collect();
        Description {
            label: label.into(),
            examples: tickers.take(EXAMPLES).map(Into::into).collect(),
            profile: Some(moves::index(&prices, rows.steps.len())),
            on_share: None,
        }
    }

    fn resolution(&self) -> Span {
        self.resolution
    }

    fn costs(&self) -> Costs {
        self.costs
    }
}
