//! Logging in to the brokers: certificates, OAuth tokens, and the ways in which a login fails.

mod certificates;
mod endpoint;
mod failure;
mod tokens;

pub(super) use certificates::Certificates;
pub(super) use endpoint::TokenEndpoint;
pub(super) use failure::{ConnectionFailure, Stage};
pub(super) use tokens::{Subscription, Tokens};
