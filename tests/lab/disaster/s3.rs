//! A real S3 server on the lab's loopback.

use std::process::{Child, Command, Stdio};

use crate::harness::{Lab, lab};
use crate::support::{Ran, eventually, run};

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/lab/s3-server");
const ENDPOINT: &str = "http://127.0.0.1:8333";
const VARIABLES: [(&str, &str); 3] =
    [("AWS_ENDPOINT_URL", ENDPOINT), ("AWS_ACCESS_KEY_ID", "lab"), ("AWS_SECRET_ACCESS_KEY", "lab-secret")];

pub struct S3(Child);

/// curl is the judge of what the bucket holds.
fn curl(method: &str, path: &str) -> Ran {
    let signed = ["--aws-sigv4", "aws:amz:us-east-1:s3", "--user", "lab:lab-secret"];
    lab(&[&["run", "curl", "-sf", "--noproxy", "*", "-X", method], &signed[..], &[&format!("{ENDPOINT}/{path}")]]
        .concat())
}

pub fn with_s3(mut command: Command) -> Command {
    command.envs(VARIABLES).env("NO_PROXY", "127.0.0.1");
    command
}

impl S3 {
    /// It has the bucket `backups`.
    pub fn start(cluster: &Lab) -> Self {
        let cache = std::env::var("LAB_CACHE").unwrap_or(cluster.dir.display().to_string());
        run(Command::new(SCRIPT).arg(&cache)).exits(0);
        let mut command = with_s3(cluster.command_of(SCRIPT, &[&cache, &cluster.home("s3")]));
        let server = Self(command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap());
        eventually("the bucket is there", 120, || curl("PUT", "backups").code == Some(0));
        eventually("the bucket takes objects", 120, || curl("PUT", "backups/other/file").code == Some(0));
        server
    }

    /// The backups under `site`, oldest first.
    pub fn backups(&self) -> Vec<String> {
        let listing = curl("GET", "backups?list-type=2").exits(0).stdout;
        let records = regex::Regex::new("<Key>(site/[^<]*)/backup.json</Key>").unwrap();
        records.captures_iter(&listing).map(|found| format!("s3://backups/{}", &found[1])).collect()
    }
}

impl Drop for S3 {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).unwrap();
    }
}
