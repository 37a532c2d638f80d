//! A real S3 server on the lab's loopback.

use std::process::{Child, Command, Stdio};

use super::{encrypt_to, from_backup};
use crate::harness::{Lab, lab, sh};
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

/// The process's peak memory in MiB. It must exit 0.
fn peak_memory(mut command: Command) -> u64 {
    let mut child = command.stdout(Stdio::null()).spawn().unwrap();
    let mut peak_kib = 0;
    loop {
        let status = std::fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap_or_default();
        let peak =
            status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.trim().strip_suffix(" kB")?.parse().ok());
        peak_kib = peak.unwrap_or(0).max(peak_kib);
        if let Some(exit) = child.try_wait().unwrap() {
            assert!(exit.success());
            return peak_kib / 1024;
        }
        std::thread::sleep(std::time::Duration::from_millis(20));
    }
}

/// `port` is `dport` for what is sent to the server, and `sport` for what comes from it.
fn cut_after_20_megabytes(port: &str) {
    let rules = format!(
        "add table ip cut; flush table ip cut; add chain ip cut in {{ type filter hook input priority 0; }}
         add rule ip cut in tcp {port} 8333 quota over 20 mbytes reject with tcp reset"
    );
    lab(&["run", "nft", &rules]).exits(0);
}

#[test]
#[ignore = "slow: make soak"]
fn slow_a_large_backup_streams_and_a_server_that_fails_midway_changes_nothing() {
    let cluster = Lab::up("small");
    let s3 = S3::start(&cluster);
    let put = "/opt/judge/etcdctl --cacert $p/ca.crt --cert $p/server.crt --key $p/server.key put ballast$n";
    sh(
        "cp1",
        &format!("p=/etc/kubernetes/pki/etcd; for n in $(seq 220); do head -c 1400000 /dev/urandom | {put}; done"),
    );
    let back_up = || with_s3(cluster.apply("etcd-backup", &["dir=s3://backups/site", "keep=1", &encrypt_to()]));
    let of_backup = peak_memory(back_up());
    let before = s3.backups();
    let verify = || with_s3(from_backup(&cluster, "verify-backup", &before[0], &[]));
    let of_drill = peak_memory(verify());
    eprintln!("with 300 MB in etcd, the backup peaked at {of_backup} MiB and the drill at {of_drill} MiB");
    assert!(of_backup.max(of_drill) < 190);

    cut_after_20_megabytes("dport");
    run(&mut back_up()).exits(3).says(&["cannot upload s3://backups/site/", "check the S3 server"]);
    cut_after_20_megabytes("sport");
    run(&mut verify()).exits(3).says(&["cannot download s3://backups/site/"]);
    lab(&["run", "nft", "delete table ip cut"]).exits(0);
    assert_eq!(s3.backups(), before);
    run(back_up().env("AWS_SECRET_ACCESS_KEY", "wrong")).exits(3).says(&["SignatureDoesNotMatch"]);
    run(&mut with_s3(from_backup(&cluster, "verify-backup", "s3://backups/site", &[]))).exits(3).says(&[&before[0]]);
}
