//! Whether the line with which etcd ended blames its data.

const DAMAGE: [&str; 19] = [
    "crc mismatch",
    "walpb:",
    "proto:",
    "unexpected block type",
    "unexpected eof",
    "wal:",
    "read wal",
    "open wal",
    "snap:",
    "snapshot file",
    "recover v3 backend",
    "invalid database",
    "checksum",
    "freepages",
    "invalid page",
    "assertion failed",
    "tocommit",
    "corrupt",
    "inconsisten",
];
/// With these, sound data cannot be opened either.
const OF_THE_HOST: [&str; 7] = [
    "no space left",
    "permission denied",
    "read-only file system",
    "too many open files",
    "cannot allocate memory",
    "already locked",
    "timeout",
];

pub fn blames_the_data(fatal_line: &str) -> bool {
    let line = fatal_line.to_lowercase();
    DAMAGE.iter().any(|words| line.contains(words)) && !OF_THE_HOST.iter().any(|words| line.contains(words))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_fault_of_the_files_counts() {
        for (line, is_damage) in [
            ("failed to read WAL, cannot be repaired: walpb: crc mismatch", true),
            ("failed to recover v3 backend from snapshot: failed to find database snapshot file", true),
            ("tocommit(2111) is out of range [lastIndex(0)]. Was the raft log corrupted, truncated, or lost?", true),
            ("discovery failed: proto: wrong wireType = 7 for field Data", true),
            ("failed to open WAL: open /data/member/wal/0.wal: permission denied", false),
            ("failed to open WAL: fileutil: file already locked", false),
            ("discovery failed: listen tcp 10.0.0.3:2380: bind: cannot assign requested address", false),
            ("flag provided but not defined: -experimental-x", false),
        ] {
            assert_eq!(blames_the_data(line), is_damage, "{line}");
        }
    }
}
