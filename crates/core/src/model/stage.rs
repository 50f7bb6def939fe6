//! Where the time goes. Timings are only reported and never shape a result.

use super::named_enum;

named_enum! {
    pub enum Stage {
        Decode = "decode",
        Admit = "admit",
        Rows = "rows",
        Fits = "fits",
        Cluster = "cluster",
        Describe = "describe",
        Write = "write",
        Commit = "commit",
        History = "history",
    }
}

/// Hears when a thread enters and leaves a stage, so that a caller with a clock can time it.
pub trait StageObserver: Send + Sync {
    fn enter(&self, _stage: Stage) {}
    fn leave(&self, _stage: Stage) {}
}

impl StageObserver for () {}

impl Stage {
    pub fn measure<T>(self, observer: &dyn StageObserver, work: impl FnOnce() -> T) -> T {
        observer.enter(self);
        let result = work();
        observer.leave(self);
        result
    }
}
