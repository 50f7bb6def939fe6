//! Logging in to the brokers: certificates, OAuth tokens, and finding out why a login fails.

mod certificates;
mod endpoint;
mod failure;
mod tokens;

pub(super) use certificates::{Certificates, is_of_client_certificate};
pub(super) use endpoint::TokenEndpoint;
pub(super) use failure::ConnectionFailure;
pub(super) use tokens::{Subscription, Tokens};
