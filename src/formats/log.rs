//! Finds the line of a log that says why a component fails. It reads klog, etcd's JSON, containerd and Go's panics.

use std::sync::LazyLock;

use regex::Regex;

const LONGEST_QUOTE: usize = 600;

fn pattern(text: &str) -> Option<Regex> {
    Regex::new(text).ok()
}

/// What the runtime puts around each line: CRI's prefix, or Docker's JSON.
static WRAPPER: LazyLock<Option<Regex>> =
    LazyLock::new(|| pattern(r#"^\S+ std(?:out|err) [FP] |^\{"log":"|(?:\\n)?","stream":.*"#));
static FATAL: LazyLock<Option<Regex>> = LazyLock::new(|| {
    pattern(concat!(
        r"^(F\d{4} |panic: |fatal error: |[Ee]rror: |containerd: )",
        r#"|"level":"(fatal|panic)"|level=fatal| C \| |command failed|leaderelection lost"#,
        r"|Failed to (run|start) (kubelet|ContainerManager)|Failed at step |exec format error",
    ))
});
static ERROR: LazyLock<Option<Regex>> =
    LazyLock::new(|| pattern(r#"^E\d{4} |"level":"error"|"level":"warn".*"error":|level=error| E \| "#));
/// The time, the process and the place in the source.
static HEADER: LazyLock<Option<Regex>> =
    LazyLock::new(|| pattern(r#"^[IWEF]\d{4} \S+ +\d+ \S+\] |^time="[^"]*" level=\w+ |^\S+ \S+ [CEWI] \| "#));
/// A password in a URL, or a value that is named like a credential.
static CREDENTIAL: LazyLock<Option<Regex>> = LazyLock::new(|| {
    pattern(r#"(://[^/\s:@]+:)[^/\s@]+@|(?i:((?:token|password|secret_?key|access_?key|_secret)\w*="?))[^\s"&]+"#)
});
static JSON_FIELD: LazyLock<Option<Regex>> = LazyLock::new(|| pattern(r#""(?:msg|err|error)":"((?:[^"\\]|\\.)*)"#));

/// The end of one component's log, without the runtime's wrapping.
#[derive(Clone, Debug, Default)]
pub struct Log(Vec<String>);

impl Log {
    pub fn parse(text: &str) -> Self {
        let unwrap = |line: &str| {
            let inner = WRAPPER.as_ref().map_or(line.into(), |wrapper| wrapper.replace_all(line, ""));
            if line.starts_with(r#"{"log":"#) { inner.replace(r#"\""#, "\"") } else { inner.into_owned() }
        };
        Self(text.lines().map(unwrap).filter(|line| !line.trim().is_empty() && !is_noise(line)).collect())
    }

    fn latest_first(&self, pattern: &'static Option<Regex>) -> impl Iterator<Item = String> {
        let matches = |line: &&String| pattern.as_ref().is_some_and(|pattern| pattern.is_match(line));
        self.0.iter().rev().filter(matches).map(|line| message(line))
    }

    /// The line with which the process ended.
    pub fn last_fatal(&self) -> Option<String> {
        let mut lines = self.latest_first(&FATAL);
        let last = lines.next()?;
        // etcd logs a panic with its cause, and Go then repeats it without.
        let logged = last.strip_prefix("panic: ").and_then(|text| lines.next().filter(|line| line.starts_with(text)));
        Some(logged.unwrap_or(last))
    }

    pub fn last_error(&self) -> Option<String> {
        self.latest_first(&ERROR).next()
    }

    /// The best explanation of a failure: a fatal line, or else an error, or else whatever came last.
    pub fn last_failure(&self) -> Option<String> {
        self.last_fatal().or_else(|| self.last_error()).or_else(|| self.0.last().map(|line| message(line)))
    }

    /// The lines that contain this text.
    pub fn about(&self, text: &str) -> Self {
        Self(self.0.iter().filter(|line| line.contains(text)).cloned().collect())
    }
}

/// What any port check and any slow request leave in a log.
fn is_noise(line: &str) -> bool {
    let is_port_check =
        line.contains("EOF") && (line.contains("rejected connection") || line.contains("TLS handshake"));
    is_port_check || line.contains("Post-timeout activity")
}

fn message(line: &str) -> String {
    let fields = JSON_FIELD.iter().filter(|_| line.starts_with('{')).flat_map(|field| field.captures_iter(line));
    let fields: Vec<&str> = fields.filter_map(|found| Some(found.get(1)?.as_str())).collect();
    if !fields.is_empty() {
        return one_line(&fields.join(": "));
    }
    one_line(&HEADER.as_ref().map_or(line.into(), |header| header.replace(line, "")))
}

/// Another program's message, fit to be quoted.
pub fn one_line(text: &str) -> String {
    let words = text.replace('\\', "").split_whitespace().collect::<Vec<_>>().join(" ");
    let words = CREDENTIAL.as_ref().map_or(words.as_str().into(), |found| found.replace_all(&words, "${1}${2}***"));
    console::truncate_str(&words, LONGEST_QUOTE, "...").into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cause_is_found_in_each_format() {
        let cases = [
            (
                "2026-01-01T00:00:00.1Z stderr F Error: unknown flag: --x\n2026-01-01T00:00:00.2Z stderr F Usage:",
                "Error: unknown flag: --x",
            ),
            (
                "E0101 00:00:00.000001  7 run.go:72] \"command failed\" err=\"open \\\"a\\\"\"\nkubelet.service: Failed",
                "\"command failed\" err=\"open \"a\"\"",
            ),
            (
                "t stderr F {\"level\":\"panic\",\"msg\":\"failed to read WAL\",\"error\":\"crc mismatch\",\"stacktrace\":\"go.e\n\
                 t stderr F panic: failed to read WAL\nt stderr F goroutine 1",
                "failed to read WAL: crc mismatch",
            ),
            (
                r#"{"log":"2021-01-01 00:00:00.1 C | etcdmain: walpb: crc mismatch\n","stream":"stderr"}"#,
                "etcdmain: walpb: crc mismatch",
            ),
            (
                "E0101 00:00:00.1 1 a.go:1] first\nE0101 00:00:00.2 1 a.go:1] second\nI0101 00:00:00.3 1 a.go:1] fine",
                "second",
            ),
            ("W0101 00:00:00.1 1 a.go:1] still   waiting", "still waiting"),
            ("Error: dial amqp://app:hunter2@db/x?token=abc&b=1", "Error: dial amqp://app:***db/x?token=***&b=1"),
        ];
        for (log, expected) in cases {
            assert_eq!(Log::parse(log).last_failure().as_deref(), Some(expected));
        }
        assert_eq!(Log::parse("\n").last_failure(), None);
    }
}
