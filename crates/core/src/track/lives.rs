//! Each cluster since it got its id: when it began, what it was about, and whether it is still that.

use serde::{Deserialize, Serialize};

use super::census::Census;
use super::profile::Profile;
use super::{Identity, Past, Status, Unused};
use crate::model::{Time, Trend};

/// The cosine to what a topic was about at first, under which it has become another.
const DRIFTED: f32 = 0.33;
/// The same for a topic of which most rows are new.
const TAKEN_OVER: f32 = 0.55;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Life {
    pub started_at: Option<Time>,
    /// Of the last window's rows.
    share: f64,
    /// Empty for kinds whose clusters may change and stay themselves.
    origin: Profile,
}

/// Gives a new id to each topic that is no longer what its id stood for. `profiles` is empty where that cannot happen.
/// Returns each cluster's life, and its trend since the previous window.
pub fn go_on(
    past: &Past,
    identities: &mut [Identity],
    (census, profiles): (&Census, &[Profile]),
    unused: &mut Unused,
) -> (Vec<Life>, Vec<Option<Trend>>) {
    let lives: foldhash::HashMap<_, _> = past.ids.iter().copied().zip(&past.lives).collect();
    let go_on = |(at, identity): (usize, &mut Identity)| {
        let (counts, profile) = (census.clusters[at], profiles.get(at));
        let cosine = lives.get(&identity.id).zip(profile).map_or(1.0, |(life, profile)| life.origin.cosine(profile));
        if 2.0 * counts.new > counts.all && counts.new < counts.all && cosine < TAKEN_OVER {
            *identity = Identity { id: unused.cluster(), status: Status::New, parents: Vec::new() };
        } else if cosine < DRIFTED {
            *identity = Identity { id: unused.cluster(), status: Status::Split, parents: vec![identity.id] };
        }
        let share = f64::from(counts.all) / f64::from(census.window.all);
        let shares_before = identity.parents.iter().filter_map(|parent| Some(lives.get(parent)?.share));
        let before = shares_before.reduce(|a, b| a + b).filter(|_| identity.status != Status::Split);
        let trend = before.map(|before| Trend::of(counts.all as i64, census.window.all as i64, before));
        let fresh =
            || Life { started_at: census.first_rows[at].known(), share, origin: profile.cloned().unwrap_or_default() };
        (lives.get(&identity.id).map_or_else(fresh, |&life| Life { share, ..life.clone() }), trend)
    };
    identities.iter_mut().enumerate().map(go_on).unzip()
}
