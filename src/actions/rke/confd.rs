//! The operator's confd, checked before it goes anywhere.

use std::io::Read;
use std::path::Path;

use crate::formats::executable::Processor;
use crate::model::digest::sha256;
use crate::model::fault::{Fault, Result};
use crate::model::name::HostName;

const LARGEST: u64 = 256 << 20;

pub struct Confd {
    pub bytes: Vec<u8>,
    pub sha256: String,
}

impl Confd {
    pub fn read_for(path: &str, host: &HostName, architecture: &str) -> Result<Self> {
        let mut bytes = Vec::new();
        std::fs::File::open(path)
            .and_then(|file| file.take(LARGEST).read_to_end(&mut bytes))
            .map_err(|error| Fault::io("read", Path::new(path), &error))?;
        let built_for = Processor::of_executable(&bytes).ok_or_else(|| {
            Fault::new(format!("{path} is not a Linux binary"))
                .hint("give the confd binary itself, not an archive or a web page")
        })?;
        if Processor::of_host(architecture) != Some(built_for) {
            return Err(Fault::new(format!("{path} is built for {built_for}, and {host} is {architecture}")).hint(
                "build it with CGO_ENABLED=0 and that host's GOARCH; if the hosts' architectures differ, fix one \
                 architecture at a time with -e host=",
            ));
        }
        Ok(Self { sha256: sha256(&bytes), bytes })
    }
}
