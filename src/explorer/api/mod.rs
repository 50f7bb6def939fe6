//! The JSON API. Each answer is a question to the archive, and `docs/reference/api.md` describes them.

mod clusters;
mod download;
mod meters;
mod question;
mod status;
mod stories;

use std::sync::Arc;

use axum::Router;
use axum::extract::rejection::QueryRejection;
use axum::extract::{Query, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use fitstream_core::model::ByteSize;
use fitstream_io::error::{Error, Result, reading_afresh};
use fitstream_io::history::History;
use fitstream_io::store::Store;
use serde_json::{Value, json};

use self::question::Question;
use self::status::Watch;
use super::workers::Workers;
use crate::archive::{Archive, Memo};
use crate::metrics::Observed;

const QUESTIONS_AT_ONCE: usize = 4;
const EXPORTS_AT_ONCE: usize = 2;

type Answer = fn(&Archive, &Question) -> Result<Value>;
type Asked = Result<Query<Question>, QueryRejection>;

const ANSWERS: &[(&str, Answer)] = &[
    ("/timeline", stories::timeline),
    ("/stories", stories::stories),
    ("/topics", stories::topics),
    ("/story", stories::story),
    ("/topic", stories::topic),
    ("/rows", stories::rows),
    ("/alerts", stories::alerts),
    ("/search", stories::search),
    ("/compare", stories::compare),
    ("/fleet", meters::fleet),
    ("/changes", meters::changes),
    ("/segments", meters::segments),
    ("/meters", meters::meters),
    ("/meter", meters::meter),
    ("/clusters", clusters::clusters),
    ("/moves", clusters::moves),
];

pub struct Explorer {
    /// It is not the run's, so that no viewer holds a lock that a commit needs.
    history: History,
    memo: Arc<Memo>,
    watch: Watch,
    /// Apart, so that a long export holds up no page, and no page the news of a window.
    questions: Workers,
    exports: Workers,
    watcher: Workers,
}

impl Explorer {
    pub fn new(store: Store, room: ByteSize, run: Option<Arc<Observed>>) -> Self {
        Self {
            history: History::new(store),
            memo: Arc::new(Memo::new(room)),
            watch: Watch::new(run),
            questions: Workers::new(QUESTIONS_AT_ONCE),
            exports: Workers::new(EXPORTS_AT_ONCE),
            watcher: Workers::new(1),
        }
    }

    /// As it stands now. Absent before the first window.
    fn archive(&self) -> Result<Option<Archive>> {
        Ok(Archive::of(self.history.clone())?.map(|archive| archive.remembering(self.memo.clone())))
    }

    fn ask<T>(&self, mut ask: impl FnMut(&Archive) -> Result<T>) -> Result<T, Refusal> {
        let answer = reading_afresh(|| self.archive()?.as_ref().map(&mut ask).transpose())?;
        answer.ok_or_else(|| Refusal::new(StatusCode::NOT_FOUND, "no window is published yet"))
    }
}

pub fn routes(explorer: Explorer) -> Router {
    let routes = ANSWERS.iter().fold(Router::new(), |routes, &(path, answer)| {
        routes.route(path, get(move |explorer, asked| respond(explorer, asked, answer)))
    });
    routes
        .route("/status", get(status::status))
        .route("/rejects", get(status::rejects))
        .route("/export", get(download::export))
        .fallback(async || Refusal::new(StatusCode::NOT_FOUND, "the API has no such path"))
        .with_state(Arc::new(explorer))
}

async fn respond(State(explorer): State<Arc<Explorer>>, asked: Asked, answer: Answer) -> Result<Response, Refusal> {
    let (Query(question), own) = (asked?, explorer.clone());
    let work = move || {
        let answer = own.ask(|archive| answer(archive, &question))?;
        Ok(question.table.map_or_else(|| Ok(as_json(&answer)), |name| download::table(&name, &answer))?)
    };
    explorer.questions.run(work).await.ok_or_else(Refusal::of_a_fault)?
}

fn as_json(answer: &Value) -> Response {
    ([(header::CONTENT_TYPE, "application/json")], answer.to_string()).into_response()
}

/// The fields of two objects in one.
fn joined(one: impl serde::Serialize, more: Value) -> Value {
    [json!(one), more]
        .into_iter()
        .flat_map(|it| if let Value::Object(fields) = it { fields } else { Default::default() })
        .collect()
}

pub struct Refusal {
    status: StatusCode,
    why: String,
}

impl Refusal {
    pub fn new(status: StatusCode, why: &str) -> Self {
        Self { status, why: why.to_owned() }
    }

    fn of_a_fault() -> Self {
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, "the server could not answer; its log may say why")
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        match error {
            // A parameter has the name of the command's option.
            Error::Usage(why) => Self::new(StatusCode::BAD_REQUEST, why.trim_start_matches("--")),
            other => Self::new(StatusCode::SERVICE_UNAVAILABLE, &format!("the output cannot be read: {other}")),
        }
    }
}

impl From<QueryRejection> for Refusal {
    fn from(rejection: QueryRejection) -> Self {
        let why = std::error::Error::source(&rejection).map_or_else(|| rejection.body_text(), ToString::to_string);
        Self::new(StatusCode::BAD_REQUEST, &why.replace("invalid digit found in string", "it must be a whole number"))
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        (self.status, as_json(&json!({ "error": self.why }))).into_response()
    }
}
