//! Fits sentences to the terminal. A command is never broken, so that it can be pasted.

use std::sync::LazyLock;

use regex::Regex;
use textwrap::{Options, WordSplitter};

use crate::model::secrets::redact;

/// Stands in for the spaces at which no line may end.
const GLUE: &str = "\u{e000}";
const NARROWEST_TEXT: usize = 30;

static UNBREAKABLE: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let code = "`[^`]*`";
    let flag_and_value = r"\B--?[a-z][a-z-]* \S+";
    let with_a_flag =
        r"\b(?:runbook|ansible-playbook|kubectl|kubeadm|ssh|sudo|rm|mv|chmod|install|sysctl) (?:[\w./:=-]+ ){0,3}-.*";
    let command = r"\b(?:etcdctl member|systemctl|timedatectl|modprobe) .*|\S*\$\(.*";
    let command_on_a_run = r"runbook \w+ \d.*";
    let duration = r"\d (?:s|min|h)\b";
    Regex::new(&[code, flag_and_value, with_a_flag, command, command_on_a_run, duration].join("|")).ok()
});

/// The number of columns. `None` is for a file or a pipe, where a line stays whole so that it can be searched.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Width(pub Option<usize>);

impl Width {
    /// `label` and then `text`, whose further lines start under its first. Its indented lines are commands or output.
    pub fn hang(self, label: &str, text: &str) -> String {
        self.fill(label, &" ".repeat(console::measure_text_width(label)), text)
    }

    /// The same, with further lines that start with `margin`.
    pub fn fill(self, label: &str, margin: &str, text: &str) -> String {
        let mut out = String::new();
        // A secret that is split between two lines could not be found afterwards.
        let text = if self.0.is_some() { redact(text) } else { text.to_owned() };
        for (index, line) in text.trim_end().split('\n').enumerate() {
            let start = if index == 0 { label } else { margin };
            let filled = match self.0 {
                Some(columns) if !line.starts_with([' ', '|', '>', '+', '-']) => fill(start, margin, line, columns),
                _ => format!("{start}{line}"),
            };
            out += filled.trim_end();
            out.push('\n');
        }
        out
    }

    pub fn bullets<S: AsRef<str>>(self, heading: &str, items: impl IntoIterator<Item = S>) -> String {
        let lines: String = items.into_iter().map(|item| self.hang("  - ", item.as_ref())).collect();
        if lines.is_empty() { lines } else { format!("{heading}\n{lines}") }
    }
}

fn fill(start: &str, margin: &str, line: &str, columns: usize) -> String {
    let glue = |found: &regex::Captures<'_>| found[0].replace(' ', GLUE);
    let glued = UNBREAKABLE.as_ref().map_or(line.into(), |spans| spans.replace_all(line, glue));
    let options = Options::new(columns.max(margin.len() + NARROWEST_TEXT))
        .initial_indent(start)
        .subsequent_indent(margin)
        .break_words(false)
        .word_splitter(WordSplitter::NoHyphenation);
    textwrap::fill(&glued, options).replace(GLUE, " ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sentences_are_wrapped_and_commands_stay_on_one_line() {
        let narrow = Width(Some(40));
        assert_eq!(
            narrow.hang("hint: ", "bring the host back, or declare it off with -e fenced=cp1"),
            "hint: bring the host back, or declare it\n      off with -e fenced=cp1\n"
        );
        for command in [
            "`kubectl get pods --all-namespaces -o wide`",
            "runbook apply replace-master.yaml -i inventory.ini -e old=cp1",
            "runbook abandon 20260101-000000-abcd",
            "etcdctl member remove 83612cefde31cdbd",
            "mv -i /etc/kubernetes/manifests/etcd.yaml.bak /root/",
            "config=$(containerd config dump) && mkdir /etc/containerd",
            "ssh cp1 sudo rm -r /var/lib/etcd/member.before-20260101-000000-abcd",
        ] {
            assert!(narrow.hang("  - ", &format!("When it is back, run: {command}")).contains(command), "{command}");
        }
        let indented = "Run this:\n  any command at all, however long that it may turn out to be";
        assert_eq!(narrow.hang("", indented), format!("{indented}\n"));
    }

    #[test]
    fn a_pipe_gets_whole_lines() {
        let long = "word ".repeat(100);
        assert_eq!(Width(None).hang("- ", &long), format!("- {}\n", long.trim_end()));
    }
}
