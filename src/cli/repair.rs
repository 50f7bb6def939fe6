//! `fitstream repair`: a way on from a damaged checkpoint.

use std::time::Duration;

use fitstream_core::model::wording::grouped;
use fitstream_io::checkpoint::{self, Loss, Repair};
use fitstream_io::error::Result;
use fitstream_io::store::Store;

use super::settings::OutputArgs;
use super::terminal::{inert, print};

/// Carry on from a damaged checkpoint, and say what is lost
#[derive(clap::Args)]
#[command(after_help = "Example:\n  fitstream repair out")]
pub struct Args {
    #[command(flatten)]
    output: OutputArgs,
}

impl Args {
    pub fn execute(self) -> Result<()> {
        let store = self.output.store(Duration::from_secs(30))?;
        checkpoint::repair(&store)?.try_for_each(|repair| print(&account(&repair?, &store)))
    }
}

fn account(Repair { stream, damaged, losses, checkpoint }: &Repair, store: &Store) -> String {
    if damaged.is_empty() {
        return format!("Sound     stream {}, at checkpoint {checkpoint}\n", stream.0);
    }
    let mut lines: Vec<_> = damaged.iter().map(|path| format!("Damaged   {}", store.place(path))).collect();
    lines.extend(losses.iter().map(|loss| format!("Lost      {}", describe(loss))));
    lines.extend(losses.is_empty().then(|| "Lost      nothing".to_owned()));
    lines.push(format!("Repaired  stream {}; the next run carries on from checkpoint {checkpoint}", stream.0));
    lines.iter().map(|line| inert(line) + "\n").collect()
}

fn describe(loss: &Loss) -> String {
    match loss {
        Loss::Events { at_most, newest } => {
            format!("up to {} events of the open windows, the newest from {newest}", grouped(*at_most as i64))
        }
        Loss::Memories => {
            "the memory of closed windows: clusters get new ids, rows are first seen again, and meters' histories restart"
                .to_owned()
        }
        Loss::Position(input) => format!("how far {input} was read; if a run is given it again, intake counts it twice"),
    }
}
