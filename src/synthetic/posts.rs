//! Synthetic posts from a town that does not exist: topics that start, grow and end amid chatter.

use fastrand::Rng;
use fitstream_core::model::{Span, Time};
use serde_json::json;

use super::{Message, Ongoing, Synthetic};

/// 2024-06-01T18:00:00Z.
const START: Time = Time::from_micros(1_717_264_800_000_000);
const MINUTES: usize = 90;
/// From this minute on, the topics come back in turn, each after a rest that is long enough for it to be news again.
const FIRST_RETURN: u32 = 150;
const MINUTES_BETWEEN_RETURNS: u32 = 70;
const CHATTER_A_MINUTE: u32 = 30;
const RETWEET_SHARE: f32 = 0.15;
const FIRST_ID: u64 = 1_796_964_000_000_000_000;

struct Topic {
    /// The minutes at which it starts, peaks and ends.
    life: [u32; 3],
    /// Posts a minute at its peak.
    peak: f32,
    hashtag: &'static str,
    /// A post is one choice from each part. Choices are parted by `|`.
    parts: [&'static str; 3],
}

const TOPICS: &[Topic] = &[
    Topic {
        life: [0, 10, 45],
        peak: 22.0,
        hashtag: "#commute",
        parts: [
            "Signal failure at the central station|Trains delayed by a signal failure|No trains from the central station|Another signal fault on the railway",
            "passengers stuck on the platform|replacement buses are packed|trains cancelled on the northern line|the platform is full of passengers|delays of forty minutes",
            "engineers are on the track|tickets are valid on buses|refunds promised|expect delays until late",
        ],
    },
    Topic {
        life: [0, 50, 140],
        peak: 14.0,
        hashtag: "#jazzfest",
        parts: [
            "The jazz festival has opened in the park|Live jazz on the festival stage|Big band playing at the jazz festival|Festival crowd loving the jazz band",
            "what a saxophone solo|the trumpet player is superb|piano trio up next|the band is back for an encore|drums and double bass on stage",
            "music until midnight|bring a picnic blanket|the park is dancing|free concert for all",
        ],
    },
    Topic {
        life: [12, 55, 75],
        peak: 30.0,
        hashtag: "#cupfinal",
        parts: [
            "Goal in the cup final|What a match this cup final is|Penalty in the football final|The stadium erupts at the cup match",
            "the striker scores with a header|a great save by the keeper|the referee shows a red card|the keeper had no chance|the striker hits the crossbar",
            "fans are singing in the stadium|the match is heading for extra time|football at its best|the trophy is in sight",
        ],
    },
    Topic {
        life: [33, 70, 130],
        peak: 36.0,
        hashtag: "#storm",
        parts: [
            "Storm warning for the coast|The storm has reached the harbour|Gale force winds along the coast|Heavy rain and storm winds at the harbour",
            "waves are over the sea wall|the ferry stays in the harbour|flooding on the coast road|trees blown down by the wind|thunder and heavy rain",
            "stay indoors|the coastguard warns of high waves|sandbags are being handed out|the forecast has more rain",
        ],
    },
    Topic {
        life: [48, 60, 84],
        peak: 12.0,
        hashtag: "#library",
        parts: [
            "The council votes on the library budget|Council meeting about closing the library|Library budget debate at the council|Councillors vote to save the library",
            "the petition has thousands of signatures|readers protest against the cuts|funding for books is restored|the budget cuts are withdrawn",
            "the reading room stays open|applause in the council chamber|the petition worked|more books for children",
        ],
    },
    Topic {
        life: [71, 95, 130],
        peak: 34.0,
        hashtag: "#blackout",
        parts: [
            "Power outage in the old town|The electricity is out across the old town|Power outage after a substation fault|No electricity since the substation failed",
            "street lights are dark|we are lighting candles|the hospital runs on its generator|repair crews are at the substation|the grid operator confirms the outage",
            "power should return by morning|charge your batteries|keep the freezer shut|candles and torches sold out",
        ],
    },
    Topic {
        life: [82, 100, 130],
        peak: 24.0,
        hashtag: "#comet",
        parts: [
            "A comet is visible in the western sky|Spotted the comet through a telescope|The observatory is tracking a bright comet|Bright comet above the horizon",
            "its tail glows green|binoculars are enough to see the tail|astronomers are delighted|the sky has cleared for stargazers",
            "the observatory has telescopes out|look low on the horizon|its orbit takes centuries|best seen with binoculars",
        ],
    },
];

/// Everyday posts. Each gap is filled at random, so that they share a word at most by chance.
const CHATTER: &[&str] = &[
    "_ and _ again",
    "Why is there _ in my _?",
    "Is it _ or _ for you?",
    "Not the _, not the _, just _",
    "Some _, some _, and then _",
    "All about _ and _ now",
    "From _ to _ to _",
];
const EVERYDAY: &str = "coffee tea toast soup pasta pizza salad cake cheese noodles pancakes curry apples lemonade \
    homework laundry dishes emails taxes shopping ironing paperwork gardening cooking baking knitting painting \
    chess puzzles podcasts cartoons novels comics poetry yoga jogging cycling swimming tennis hiking naps dreams \
    socks boots gloves scarves pillows curtains carpets ladders buckets pencils stamps keys wallets mirrors \
    kittens puppies parrots goldfish hamsters spiders tulips cactus moss pebbles holidays birthdays weddings \
    haircuts dentists neighbours cousins mondays weekends breakfast lunch dinner snacks popcorn chocolate honey \
    garlic pepper mustard pickles yoghurt cereal muffins waffles suitcases postcards maps calendars alarms \
    printers passwords keyboards headphones slippers sweaters buttons zips shelves drawers attics cellars";

fn pick<'a>(random: &mut Rng, choices: impl Iterator<Item = &'a str>) -> &'a str {
    random.choice(choices.collect::<Vec<_>>()).unwrap_or_default()
}

impl Topic {
    fn posts_in(&self, minute: u32) -> u32 {
        let [start, peak, end] = self.life.map(|minute| minute as f32);
        let now = minute as f32 + 0.5;
        (self.peak * ((now - start) / (peak - start)).min((end - now) / (end - peak))).ceil().max(0.0) as u32
    }

    fn post(&self, random: &mut Rng) -> String {
        let [opening, middle, ending] = self.parts.map(|part| pick(random, part.split('|')));
        match random.u8(0..4) {
            0 => format!("{opening}: {middle}"),
            1 => format!("{opening}: {middle} {}", self.hashtag),
            2 => format!("{opening}, {middle}, and {ending} https://example.org/{}", random.u16(..)),
            _ => format!("{opening}! So {ending} {}", self.hashtag),
        }
    }
}

fn chatter(random: &mut Rng) -> String {
    let mut text = pick(random, CHATTER.iter().copied()).to_owned();
    while text.contains('_') {
        text = text.replacen('_', pick(random, EVERYDAY.split_whitespace()), 1);
    }
    text
}

fn texts_of_minute(minute: u32, random: &mut Rng) -> Vec<String> {
    let mut texts: Vec<_> = (0..CHATTER_A_MINUTE).map(|_| chatter(random)).collect();
    for (turn, topic) in (0..).zip(TOPICS) {
        let since_its_return = minute.checked_sub(FIRST_RETURN + turn * MINUTES_BETWEEN_RETURNS);
        let again =
            since_its_return.map(|since| topic.life[0] + since % (TOPICS.len() as u32 * MINUTES_BETWEEN_RETURNS));
        let first = topic.post(random);
        for _ in 0..topic.posts_in(again.unwrap_or(minute)) {
            texts.push(if random.f32() < RETWEET_SHARE { format!("RT @news: {first}") } else { topic.post(random) });
        }
    }
    random.shuffle(&mut texts);
    texts
}

/// The posts of each minute, which lasts for `length`.
fn minutes(start: Time, length: Span) -> impl Iterator<Item = Vec<Message>> {
    let (mut random, mut numbers) = (Rng::with_seed(1), 0..);
    (0..).map(move |minute| {
        let texts = texts_of_minute(minute, &mut random);
        let message = |((at, text), number): ((usize, &String), u64)| {
            let time = start
                + length * minute.into()
                + Span::SECOND * (length.micros() * at as i64 / texts.len() as i64 / Span::SECOND.micros());
            let id = (FIRST_ID + number).to_string();
            let value = match number {
                1000 => format!(r#"{{"id":"{id}","created_at":"{time}","text":"cut off in mid-mess"#),
                2000 => json!({"id": id, "created_at": "around teatime", "text": text}).to_string(),
                3000 => json!({"id": id, "created_at": time}).to_string(),
                4000 => json!({"delete": {"status": {"id_str": FIRST_ID.to_string()}}}).to_string(),
                _ => json!({"id": id, "created_at": time, "lang": "en", "text": text}).to_string(),
            };
            Message { key: id, value }
        };
        texts.iter().enumerate().zip(&mut numbers).map(message).collect()
    })
}

/// The same town on the wall clock, where a minute passes in two seconds. It starts shortly before the power fails.
pub fn ongoing(now: Time) -> Ongoing {
    const SLIDES_PAST: i64 = 13;
    let (minute, slide) = (Span::SECOND * 2, Span::SECOND * 10);
    // Windows then lie as they do in the stream that ends.
    let start = Time::from_micros((now.micros() / slide.micros() - SLIDES_PAST) * slide.micros());
    let about =
        "Posts from a town in which topics start, grow and end. A story breaks within a minute, and then every few.";
    let settings = "kind = \"posts\"\n[window]\nsize = \"1m\"\nslide = \"10s\"\nlateness = \"1s\"\n[output.retain]\nsnapshots = \"10m\"\n";
    let past = (now - start).micros() / minute.micros();
    Ongoing::after(past as usize, minutes(start, minute), minute.duration(), (about, settings))
}

pub fn stream() -> Synthetic {
    Synthetic {
        about: "90 minutes of synthetic posts: seven topics that start, grow and end amid chatter, retweets and three bad records",
        settings: "kind = \"posts\"\n[window]\nsize = \"30m\"\nslide = \"5m\"\n",
        messages: minutes(START, Span::MINUTE).take(MINUTES).flatten().collect(),
    }
}

#[cfg(test)]
mod tests {
    use fitstream_core::tables::{ClusterRow, MemberRow};
    use fitstream_core::track::Status;
    use fitstream_io::runtime::Stop;
    use fitstream_io::tables::Catalogue;
    use foldhash::{HashMap, HashSet};

    use super::*;
    use crate::config::Layers;
    use crate::context::{Context, Options};

    #[test]
    fn a_topic_is_a_new_cluster_by_the_first_window_with_twenty_of_its_posts() {
        let (Synthetic { settings, messages, .. }, folder) = (stream(), tempfile::tempdir().unwrap());
        let input = folder.path().join("in.jsonl");
        std::fs::write(&input, messages.iter().map(|message| format!("{}\n", message.value)).collect::<String>())
            .unwrap();
        let mut layers = Layers::from_toml(settings).unwrap();
        layers.insert("source.input", vec![input.to_str().unwrap()].into()).unwrap();
        layers.insert("output.path", folder.path().join("out").to_str().unwrap().into()).unwrap();
        let context = Context::new(layers.build().unwrap(), Options::default(), Stop::default()).unwrap();
        crate::run::run(&context).unwrap();
        let catalogue = Catalogue::open(context.store.clone()).unwrap();
        let members: Vec<Vec<MemberRow>> = catalogue.windows().iter().map(|it| catalogue.read(it).unwrap()).collect();
        let clusters: Vec<ClusterRow> = catalogue.scan(None).unwrap().flat_map(Result::unwrap).collect();

        let mut ids = HashSet::default();
        for topic in TOPICS {
            let is_on_topic =
                |message: &&Message| topic.parts[0].split('|').any(|opening| message.value.contains(opening));
            let posts: HashSet<&str> = messages.iter().filter(is_on_topic).map(|message| &*message.key).collect();
            let windows =
                members.iter().map(|rows| rows.iter().filter(|row| posts.contains(&*row.id)).collect::<Vec<_>>());
            let rows = windows.into_iter().find(|rows| rows.len() >= 20).unwrap();
            let mut sizes = HashMap::default();
            rows.iter().filter_map(|row| row.cluster_id).for_each(|id| *sizes.entry(id).or_insert(0) += 1);
            let (id, size) = sizes.into_iter().max_by_key(|&(_, size)| size).unwrap();
            assert!(10 * size >= 9 * rows.len(), "{}: {size} of {}", topic.hashtag, rows.len());
            assert!(ids.insert(id), "{} has another topic's id", topic.hashtag);
            assert_eq!(clusters.iter().find(|it| it.cluster_id == id).unwrap().status, Status::New);
        }
    }
}
