//! Keeping all clients of a cluster in OAuth tokens.
//!
//! rdkafka asks for a token only while a client is polled, never for an admin client, and cannot pass on
//! extensions. So one thread fetches the tokens and hands each to every client. No poll waits for the endpoint.

use std::sync::{Arc, Mutex, Once, Weak};
use std::time::Duration;

use fitstream_core::model::{Span, Time};
use fitstream_core::pool::lock;
use fitstream_io::error::Result;
use fitstream_io::runtime::{Fault, wall_clock};
use rdkafka::bindings::rd_kafka_oauthbearer_set_token;
use rdkafka::types::RDKafka;

use super::endpoint::{Token, TokenEndpoint};

/// Tokens expire by the wall clock, which a long sleep would lose track of on a machine that is suspended.
const LOOK_EVERY: Duration = Duration::from_millis(100);
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

pub struct Tokens {
    endpoint: TokenEndpoint,
    renewing: Once,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    clients: Vec<Subscriber>,
    /// With the time at which it was asked for.
    token: Option<(Token, Time)>,
    /// Why the last request failed.
    fault: Option<Fault>,
}

#[derive(Clone, Copy, PartialEq)]
struct Subscriber(*mut RDKafka);

// SAFETY: librdkafka's clients may be used from any thread.
#[expect(unsafe_code, reason = "a raw handle")]
unsafe impl Send for Subscriber {}
// SAFETY: as above.
#[expect(unsafe_code, reason = "a raw handle")]
unsafe impl Sync for Subscriber {}

/// A client gets tokens until this is dropped.
pub struct Subscription(Arc<Tokens>, Subscriber);

impl Drop for Subscription {
    fn drop(&mut self) {
        lock(&self.0.state).clients.retain(|&client| client != self.1);
    }
}

impl State {
    /// Half of a token's life is left for an endpoint that is away.
    fn needs_a_token(&self) -> bool {
        self.token.as_ref().is_none_or(|(token, asked)| (wall_clock() - *asked) * 2 >= token.lifetime)
    }
}

impl Tokens {
    pub fn new(endpoint: TokenEndpoint) -> Arc<Self> {
        Arc::new(Self { endpoint, renewing: Once::new(), state: Mutex::default() })
    }

    /// # Safety
    ///
    /// `client` must outlive the subscription.
    #[expect(unsafe_code, reason = "a raw handle")]
    pub unsafe fn subscribe(self: &Arc<Self>, client: *mut RDKafka) -> Result<Subscription> {
        self.endpoint.credentials()?;
        let mut state = lock(&self.state);
        state.clients.push(Subscriber(client));
        self.hand_out(&state, state.clients.len() - 1);
        let tokens = Arc::downgrade(self);
        self.renewing.call_once(|| drop(std::thread::spawn(move || renew(&tokens))));
        Ok(Subscription(self.clone(), Subscriber(client)))
    }

    /// Why there is no fresh token. Until there is one, a refused login says nothing of the settings.
    pub fn overdue(&self) -> Option<Fault> {
        let state = lock(&self.state);
        let waiting = || Fault::Passing(format!("{} has not answered yet", self.endpoint.name()));
        state.needs_a_token().then(|| state.fault.clone().unwrap_or_else(waiting))
    }

    pub fn have_lapsed(&self) -> bool {
        lock(&self.state).token.as_ref().is_none_or(|(token, asked)| wall_clock() - *asked >= token.lifetime)
    }

    /// Gives the token to the clients from number `first` on.
    #[expect(unsafe_code, reason = "rdkafka does not wrap this setter")]
    fn hand_out(&self, state: &State, first: usize) {
        let Some((token, asked)) = &state.token else { return };
        let expiry_millis = (*asked + token.lifetime).micros() / Span::MILLISECOND.micros();
        let mut extensions: Vec<_> = self.endpoint.extensions.iter().map(|part| part.as_ptr()).collect();
        let mut complaint = [0; 256];
        for client in &state.clients[first..] {
            // SAFETY: a client is listed only while it lives, and the list is locked. librdkafka copies the strings.
            // They have been checked, so it refuses only an expired token, which `overdue` reports.
            unsafe {
                rd_kafka_oauthbearer_set_token(
                    client.0,
                    token.value.as_ptr(),
                    expiry_millis,
                    c"fitstream".as_ptr(),
                    extensions.as_mut_ptr(),
                    extensions.len(),
                    complaint.as_mut_ptr(),
                    complaint.len(),
                );
            }
        }
    }

    /// Says whether the clients have a fresh token.
    fn renew_if_due(&self) -> bool {
        if !lock(&self.state).needs_a_token() {
            return true;
        }
        let (asked, answer) = (wall_clock(), self.endpoint.fetch());
        let mut state = lock(&self.state);
        match answer {
            Ok(token) => {
                tracing::debug!("{} gave a token for {:.0?}", self.endpoint.name(), token.lifetime.duration());
                (state.token, state.fault) = (Some((token, asked)), None);
                self.hand_out(&state, 0);
            }
            Err(fault) => {
                if state.fault.replace(fault.clone()).is_none() && state.token.is_some() {
                    tracing::warn!("cannot renew the OAuth token, and will try again: {}", fault.into_cause());
                }
            }
        }
        state.fault.is_none()
    }
}

fn renew(tokens: &Weak<Tokens>) {
    let mut pause = LOOK_EVERY;
    while let Some(is_fresh) = tokens.upgrade().map(|tokens| tokens.renew_if_due()) {
        pause = if is_fresh { LOOK_EVERY } else { (2 * pause).clamp(FIRST_PAUSE, LONGEST_PAUSE) };
        std::thread::sleep(pause);
    }
}
