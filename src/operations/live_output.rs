//! Shows what a command prints while it runs.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use regex::Regex;

use super::context::{Reader, Writer};
use crate::model::activity::Activity;
use crate::model::fault::Result;
use crate::model::locked;
use crate::model::request::Request;
use crate::model::secrets::{self, kubernetes};
use crate::model::text::whole_lines;
use crate::shell::Script;
use crate::transport::host::Command;
use crate::transport::ssh::shell::{Exit, Printed};

const INTERVAL: Duration = Duration::from_millis(200);

/// Runs `command` through `run`. Without `-v`, or if its output is secret, nothing is shown.
pub async fn shown(cx: &Reader<'_>, command: &Command, run: impl AsyncFn(&Command) -> Result<Exit>) -> Result<Exit> {
    if !cx.shows_output || cx.request.secret {
        return run(command).await;
    }
    let printed = Arc::<std::sync::Mutex<Printed>>::default();
    let command = Command { printed: Some(printed.clone()), ..command.clone() };
    let mut streams = [Stream::default(), Stream::default()];
    // The data of a Kubernetes Secret is known only once the command has printed all of it.
    let mut is_held = cx.request.args.as_str().is_some_and(|text| text.to_lowercase().contains("secret"));
    let mut show = |texts: [&str; 2], is_whole: bool| {
        is_held |= texts.iter().any(|text| may_be_an_object(text));
        if is_whole {
            texts.iter().for_each(|text| kubernetes::remember_in_output(text));
        } else if is_held {
            return;
        }
        for (stream, text) in streams.iter_mut().zip(texts) {
            let lines = stream.new_lines(cx.request, text, is_whole);
            if !lines.is_empty() {
                (cx.report)(Activity::Output(&lines));
            }
        }
    };
    let mut running = std::pin::pin!(run(&command));
    loop {
        match tokio::time::timeout(INTERVAL, &mut running).await {
            Ok(exit) => return exit.inspect(|exit| show([&exit.stdout, &exit.stderr], true)),
            Err(_) => {
                let Printed { stdout, stderr } = locked(&printed).clone();
                show([&String::from_utf8_lossy(&stdout), &String::from_utf8_lossy(&stderr)], false);
            }
        }
    }
}

/// As `Writer::change`, for a script that runs a tool whose output is meant for people, such as kubeadm.
pub async fn change(cx: &Writer<'_>, doing: &str, script: Script) -> Result<String> {
    shown(cx, &cx.command(script)?, async |command| cx.run_job(command).await).await?.ok(doing)
}

/// One of a command's two outputs.
#[derive(Default)]
struct Stream {
    seen_bytes: usize,
    shown_lines: usize,
}

impl Stream {
    /// `text` is all that was printed so far. It is masked as a whole, since a secret can span lines.
    fn new_lines(&mut self, request: &Request, text: &str, is_whole: bool) -> String {
        if !is_whole && std::mem::replace(&mut self.seen_bytes, text.len()) == text.len() {
            return String::new();
        }

        let settled = if is_whole { text } else { whole_lines(text) };
        let masked = secrets::redact_output(&request.mask(without_binary(settled)));
        let lines: Vec<&str> = if is_whole { &masked } else { whole_lines(&masked) }.lines().collect();
        let new = lines.iter().skip(self.shown_lines).map(|line| format!("{line}\n")).collect();
        self.shown_lines = self.shown_lines.max(lines.len());
        new
    }
}

/// A Secret's `data` comes before its `kind`.
fn may_be_an_object(text: &str) -> bool {
    static KEY: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new(r#"(?m)(?:^[ -]*|["{,] ?)(?:apiVersion|data|stringData)"?:"#).ok());
    KEY.as_ref().is_none_or(|key| key.is_match(text))
}

/// Binary data may be a key or a database, in which no secret could be recognised.
fn without_binary(text: &str) -> String {
    text.find('\0')
        .map_or(text.to_owned(), |start| format!("{}[binary output is not shown]\n", whole_lines(&text[..start])))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What is shown if the text arrives one character at a time, and what only once the command has ended.
    fn streamed(text: &str) -> (String, String) {
        let mut stream = Stream::default();
        let request = Request::default();
        let early = text.char_indices().map(|(end, _)| stream.new_lines(&request, &text[..end], false)).collect();
        (early, stream.new_lines(&request, text, true))
    }

    #[test]
    fn each_line_is_shown_once_as_soon_as_it_is_whole() {
        assert_eq!(streamed("one\n\ntwo\nthree"), ("one\n\ntwo\n".to_owned(), "three\n".to_owned()));
    }

    #[test]
    fn no_part_of_a_secret_is_shown_before_it_can_be_recognised() {
        let key = "a\n-----BEGIN PRIVATE KEY-----\nMIIEvQIBADANBg\n-----END PRIVATE KEY-----\nb\nc";
        assert_eq!(streamed(key), ("a\n[redacted]\nb\n".to_owned(), "c\n".to_owned()));
        assert_eq!(streamed("text\nkey\0bytes\nmore\n").0, "text\n[binary output is not shown]\n");
    }

    #[test]
    fn only_a_key_of_an_object_holds_the_output_back() {
        for (text, is_held) in [
            ("apiVersion: v1", true),
            ("a\n  data:\n", true),
            (r#"{"data": {"#, true),
            ("copying metadata: begun", false),
        ] {
            assert_eq!(may_be_an_object(text), is_held, "{text}");
        }
    }
}
