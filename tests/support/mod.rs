//! Helpers for the suites that drive the built binary.
#![allow(dead_code, reason = "each suite uses its own part")]

use std::io::{BufRead, BufReader, Lines, Read};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use serde_json::Value;

pub const RUNBOOK: &str = env!("CARGO_BIN_EXE_runbook");

/// `RUNBOOK_UNDER_TEST` names another build, such as an installed one or an earlier release.
pub fn under_test() -> String {
    std::env::var("RUNBOOK_UNDER_TEST").unwrap_or(RUNBOOK.to_owned())
}

#[derive(Debug)]
pub struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

pub fn run(command: &mut Command) -> Ran {
    let output = command.stdin(Stdio::null()).output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    Ran { code: output.status.code(), stdout: text(&output.stdout), stderr: text(&output.stderr) }
}

impl Ran {
    pub fn all(&self) -> String {
        format!("{}{}", self.stdout, self.stderr)
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{}", self.all());
        self
    }

    #[track_caller]
    pub fn says(self, words: &[&str]) -> Self {
        for word in words {
            assert!(self.all().contains(word), "`{word}` is not in:\n{}", self.all());
        }
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {}", self.all()))
    }
}

#[track_caller]
pub fn eventually(what: &str, seconds: u64, mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed().as_secs() < seconds, "not within {seconds} s: {what}");
        // A check on the lab starts several programs, which slow down what it waits for.
        std::thread::sleep((started.elapsed() / 10).clamp(Duration::from_millis(100), Duration::from_secs(2)));
    }
}

/// A command that prints one event a line, watched while it runs.
pub struct Watched {
    child: Child,
    events: Lines<BufReader<ChildStdout>>,
    stderr: Option<JoinHandle<String>>,
}

impl Watched {
    pub fn start(command: &mut Command) -> Self {
        let command = command.args(["--output", "json"]).stdin(Stdio::null());
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let (stdout, mut stderr) = (child.stdout.take().unwrap(), child.stderr.take().unwrap());
        let stderr = std::thread::spawn(move || {
            let mut text = String::new();
            stderr.read_to_string(&mut text).map(|_| text).unwrap()
        });
        Self { child, events: BufReader::new(stdout).lines(), stderr: Some(stderr) }
    }

    /// Reads up to the first such event; an empty `step` stands for an event that has none.
    #[track_caller]
    pub fn reach(&mut self, event: &str, step: &str) -> Value {
        let mut records = self.events.by_ref().map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap());
        let on_any_host = regex::Regex::new(r"\[.*\]").unwrap();
        let step_of = |record: &Value| on_any_host.replace(record["step"].as_str().unwrap_or(""), "").into_owned();
        let found = records.find(|record| record["event"] == event && step_of(record) == step);
        found.unwrap_or_else(|| panic!("no {event} of {step}:\n{}", self.stderr.take().unwrap().join().unwrap()))
    }

    /// Gives the next wanted step in which a task starts to change something; `None` if the run ends first.
    pub fn reach_a_change(&mut self, is_wanted: impl Fn(&str) -> bool) -> Option<String> {
        let records = self.events.by_ref().map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap());
        let changes = records.filter(|record| record["event"] == "task_started");
        changes.filter_map(|record| Some(record["step"].as_str()?.to_owned())).find(|step| is_wanted(step))
    }

    pub fn signal(&self, name: &str) {
        run(Command::new("sh").args(["-c", &format!("kill -s {name} {}", self.child.id())])).exits(0);
    }

    /// As a terminal sends it. The command must lead its process group.
    pub fn signal_group(&self, name: &str) {
        run(Command::new("sh").args(["-c", &format!("kill -s {name} -- -{}", self.child.id())])).exits(0);
    }

    pub fn kill(mut self) -> Ran {
        self.child.kill().unwrap();
        self.finish()
    }

    pub fn finish(mut self) -> Ran {
        let stdout = self.events.by_ref().map(|line| line.unwrap() + "\n").collect();
        Ran { code: self.child.wait().unwrap().code(), stdout, stderr: self.stderr.take().unwrap().join().unwrap() }
    }
}

impl Drop for Watched {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

/// Every file below a directory, as text, by path.
pub fn files(directory: &Path) -> Vec<(String, String)> {
    let read = |path: std::path::PathBuf| match path.is_dir() {
        true => files(&path),
        false => {
            vec![(path.display().to_string(), String::from_utf8_lossy(&std::fs::read(&path).unwrap()).into_owned())]
        }
    };
    std::fs::read_dir(directory).into_iter().flatten().flat_map(|entry| read(entry.unwrap().path())).collect()
}
