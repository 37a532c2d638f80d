//! Places where a value that is quoted correctly still does harm.

use std::sync::LazyLock;

use regex::Regex;

use super::HOLE;
use super::scanner::{Context, Scan};
use super::words::{self, SimpleCommand};
use crate::model::fault::{Fault, Result};

/// These stand for an empty value, and for an unquoted one that starts with `~/`.
const EMPTY: char = '\u{1}';
const TILDE: char = '\u{2}';

const SHELLS: [&str; 6] = ["sh", "bash", "dash", "ash", "ksh", "zsh"];
const TAKE_A_COMMAND: [&str; 4] = ["su", "runuser", "flock", "script"];
/// Programs that run their arguments.
const WRAPPERS: [&str; 11] =
    ["sudo", "env", "exec", "command", "timeout", "nohup", "nice", "setsid", "xargs", "sshpass", "nsenter"];
const SSH_OPTIONS_WITH_A_VALUE: &str = "BbcDEeFIiJLlmOoPpQRSWw";

/// Without `values`, only what holds for any value is checked.
pub fn check(scan: &Scan, values: &[Vec<String>]) -> Result<()> {
    let commands = words::commands(&scan.code);
    let piped = commands.chunk_by(|_, next| next.is_piped).find_map(prints_into_a_shell);
    let assigned = commands.iter().flat_map(|command| &command.words).filter_map(|word| word.split_once('='));
    let variables: Vec<&str> =
        assigned.filter(|(name, it)| super::is_variable_name(name) && it.contains(HOLE)).map(|it| it.0).collect();
    if let Some(program) = commands.iter().find_map(|command| second_shell(command, &variables)).or(piped) {
        return Err(Fault::new(format!("a value that is passed to `{program}` would be read as shell code")).hint(
            "pass it through `env` or `stdin`, or after the script, as in sh -c 'echo \"$1\"' sh {{ value }}; \
             add `| raw` if it is meant as shell code",
        ));
    }
    for word in words::commands(&with_marks(scan, values)).into_iter().flat_map(|command| command.words) {
        let shown = || word.replace([HOLE, TILDE], "...").replace(EMPTY, "{{ }}");
        if is_cut_path(&word) {
            return Err(Fault::new(format!("an empty value would turn the path `{}` into a different path", shown()))
                .hint("give it a value, or skip the step with `when`"));
        }
        if word.starts_with(TILDE) {
            return Err(Fault::new("a value starts with `~/`, which would name a directory called `~`")
                .hint("give the absolute path, or put the value in quotes if the `~` is meant"));
        }
    }
    Ok(())
}

fn with_marks(scan: &Scan, values: &[Vec<String>]) -> String {
    let in_code = scan.holes.iter().zip(values).filter(|(context, _)| **context != Context::Comment);
    let mut marks = in_code.map(|(context, words)| match context {
        _ if words.iter().all(|word| word.trim().is_empty()) => EMPTY,
        Context::Single | Context::Double => HOLE,
        _ if words.iter().any(|word| word.starts_with("~/")) => TILDE,
        _ => HOLE,
    });
    scan.code.chars().map(|it| if it == HOLE { marks.next().unwrap_or(HOLE) } else { it }).collect()
}

/// Whether an empty value is a path's whole last part or its whole first. sed's `s/a/b/` is no path.
fn is_cut_path(word: &str) -> bool {
    static CUT: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(r"/\x01+[/*\x01]*$|(^|=)\x01+/").ok());
    static SED: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(r"(^|[;\s\d$,])s/.*/").ok());
    let matches = |pattern: &Option<Regex>| pattern.as_ref().is_some_and(|pattern| pattern.is_match(word));
    word.contains(EMPTY) && matches(&CUT) && !matches(&SED)
}

fn program(word: &str) -> &str {
    word.rsplit('/').next().unwrap_or(word)
}

fn holds_value(words: &[String]) -> bool {
    words.iter().any(|word| word.contains(HOLE))
}

/// The program that would parse one of the command's values again. `variables` are those that were given a value.
fn second_shell<'a>(command: &'a SimpleCommand, variables: &[&str]) -> Option<&'a str> {
    let call = command.call();
    let references: Vec<String> =
        variables.iter().flat_map(|name| [format!("${name}"), format!("${{{name}}}")]).collect();
    call.iter().enumerate().find_map(|(at, word)| {
        let name = program(word);
        let arguments = &call[at + 1..];
        let code = match name {
            _ if SHELLS.contains(&name) || name == "$SHELL" => {
                script_of(&arguments[..arguments.len().min(options_in(arguments) + 1)])
            }
            _ if TAKE_A_COMMAND.contains(&name) => script_of(arguments),
            "eval" if only_wrap(&call[..at]) => arguments,
            "trap" if at == 0 => arguments.get(..1)?,
            "ssh" if only_wrap(&call[..at]) => remote_command(arguments),
            _ => return None,
        };
        // `sh -c 'echo "$x"'` expands the variable itself, which keeps it as text.
        let is_code = |word: &String| references.iter().any(|it| word == it || name == "eval" && word.contains(it));
        (holds_value(code) || code.iter().any(is_code)).then_some(name)
    })
}

/// Whether these words are only wrappers, such as `sudo -u app timeout 5`, with their options.
fn only_wrap(words: &[String]) -> bool {
    let is_argument = |at: usize| {
        let word = &words[at];
        word.starts_with(|it: char| it == '-' || it.is_ascii_digit())
            || word.contains('=')
            || words[at - 1].starts_with('-')
    };
    (0..words.len()).all(|at| WRAPPERS.contains(&program(&words[at])) || at > 0 && is_argument(at))
}

/// How many of a shell's arguments are its own options. The next is the script, or the script's file.
fn options_in(arguments: &[String]) -> usize {
    let is_value = |at: usize| at > 0 && arguments[at - 1].starts_with('-') && arguments[at - 1].ends_with('o');
    (0..arguments.len()).take_while(|at| arguments[*at].starts_with('-') || is_value(*at)).count()
}

/// The word after `-c`, `-ec` or `--command`.
fn script_of(arguments: &[String]) -> &[String] {
    let is_switch =
        |word: &String| word == "--command" || word.starts_with('-') && !word.starts_with("--") && word.contains('c');
    let after = arguments.iter().position(is_switch).map_or(&[][..], |at| &arguments[at + 1..]);
    after.iter().find(|word| !word.starts_with('-')).map_or(&[], std::slice::from_ref)
}

/// The words after the destination, which ssh joins for the remote shell.
fn remote_command(arguments: &[String]) -> &[String] {
    let mut at = 0;
    let mut has_destination = false;
    while let Some(word) = arguments.get(at) {
        match word.strip_prefix('-') {
            Some(letters) => {
                let takes_value = letters.find(|letter| SSH_OPTIONS_WITH_A_VALUE.contains(letter));
                at += if takes_value.is_some_and(|found| found + 1 == letters.len()) { 2 } else { 1 };
            }
            None if has_destination => break,
            None => {
                at += 1;
                has_destination = true;
            }
        }
    }
    let rest = arguments.get(at..).unwrap_or_default();
    // A redirection is this shell's.
    &rest[..rest.iter().take_while(|word| !word.trim_start_matches(['1', '2']).starts_with(['<', '>'])).count()]
}

fn prints_into_a_shell(pipeline: &[SimpleCommand]) -> Option<&str> {
    let from = pipeline.first()?.call();
    let to = pipeline.last()?.call();
    let prints_value = matches!(from.first()?.as_str(), "echo" | "printf") && holds_value(from);
    let at = to.iter().rposition(|word| !word.starts_with('-'))?;
    (prints_value && only_wrap(&to[..at]) && SHELLS.contains(&program(&to[at]))).then(|| program(&to[at]))
}

#[cfg(test)]
mod tests {
    use crate::model::shell::fill;

    fn verdict(command: &str, value: &str) -> Result<String, String> {
        fill(&command.replace('@', "\0"), &vec![vec![value.to_owned()]; 3]).map_err(|fault| fault.message)
    }

    #[test]
    fn a_value_never_reaches_a_second_shell() {
        for command in [
            "sh -c 'echo @'",
            "sudo -u app /bin/bash -ec \"a $(b) @\"",
            "kubectl exec p -- sh -c @",
            "if true; then A=1 eval echo @; fi",
            "timeout 5 ssh -p 22 -q host ls @",
            "su app -c 'ls @'",
            "trap 'rm @' EXIT",
            "bash -eo pipefail -c 'ls @'",
            "x=\"echo @\"; $SHELL -c \"$x\"",
            "x=@; command eval \"echo $x\"",
            "echo ls @ | cat | sh",
            "echo \"ls @\" | sudo sh -e",
        ] {
            assert!(verdict(command, "a").is_err_and(|message| message.contains("shell code")), "{command}");
        }
        for command in [
            "sh -c 'echo \"$1\"' sh @",
            "ssh -i @ @ uptime > @",
            "systemctl restart ssh a @",
            "sudo yq eval @",
            "bash deploy.sh -c @",
            "sudo ufw allow ssh comment @",
            "x=@ sh -c 'echo \"$x\"'",
            "eval \"$(tool @)\"",
            "echo @ | grep sh # sh -c @",
            "sh script.sh @",
        ] {
            assert!(verdict(command, "a").is_ok(), "{command}");
        }
    }

    #[test]
    fn a_value_never_turns_a_path_into_another() {
        for command in
            ["rm -rf /data/@", "rm -rf \"/data/@\"/*", "# @\nrm -r @/cache", "find /a/@/ -delete", "x --dir=@/a"]
        {
            assert!(verdict(command, "").is_err_and(|message| message.contains("path")), "{command}");
            assert!(verdict(command, "a").is_ok(), "{command}");
        }
        for command in ["echo @", "sed 's/a/@/' f", "ls /data/app@", "ls /a/@.conf"] {
            assert!(verdict(command, "").is_ok(), "{command}");
        }
        assert!(verdict("mkdir -p @", "~/backup").is_err() && verdict("echo '@' a@", "~/backup").is_ok());
    }
}
