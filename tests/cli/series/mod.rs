//! Meters, prices and records.
