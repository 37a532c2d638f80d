//! What RKE1 makes.

pub const CONFD: &str = "/usr/bin/confd";
