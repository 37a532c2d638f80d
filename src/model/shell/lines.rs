//! Makes a command of several lines fail at its first failing line.

use super::scanner;
use super::words::{self, SimpleCommand};

/// `set -e` alone passes over a line such as `! grep x` or `a && b`.
/// A function that returns the line's status does not.
const START: &str = "set -e; runbook_line() { return $?; }; ";
const AFTER_LINE: &str = "runbook_line; ";

/// Every line keeps its number, for the shell's own messages.
pub fn stop_at_first_failure(command: &str) -> String {
    let Ok(scan) = scanner::scan(command) else { return command.to_owned() };
    if !scan.code.replace("\\\n", "").trim().contains('\n') {
        return command.to_owned();
    }
    let mut script = START.to_owned();
    let mut nesting = Nesting::default();
    let mut copied = 0;
    let mut read = 0;
    for start in scan.lines {
        let line = scan.code[std::mem::replace(&mut read, start.in_code)..start.in_code].trim();
        words::commands(line).iter().for_each(|command| nesting.follow(command));
        let goes_on = ["&&", "|", "()"].iter().any(|end| line.ends_with(end));
        if !line.is_empty() && !goes_on && nesting.is_outside() {
            script += &command[std::mem::replace(&mut copied, start.in_command)..start.in_command];
            script += AFTER_LINE;
        }
    }
    script + &command[copied..]
}

/// The compound commands that are open.
#[derive(Default)]
struct Nesting {
    blocks: usize,
    /// Nothing else is counted inside these, as a pattern may look like a keyword.
    cases: usize,
}

impl Nesting {
    fn follow(&mut self, command: &SimpleCommand) {
        for word in command.words.iter().take(command.keywords().len() + 1) {
            match word.as_str() {
                "case" => self.cases += 1,
                "esac" => self.cases = self.cases.saturating_sub(1),
                _ if self.cases > 0 => {}
                "if" | "for" | "while" | "until" | "{" | "function" => self.blocks += 1,
                "fi" | "done" | "}" => self.blocks = self.blocks.saturating_sub(1),
                _ => {}
            }
        }
    }

    fn is_outside(&self) -> bool {
        self.blocks == 0 && self.cases == 0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_failing_line_ends_the_command() {
        for (command, code, printed) in [
            ("false; echo a", 0, "a"),
            ("(exit 7)\necho a", 7, ""),
            ("! true\necho a", 1, ""),
            ("false && true # it's so\n\necho a\n", 1, ""),
            ("false ||\n\n echo a |\n cat\necho b\n", 0, "a b"),
            ("set +e\nfalse\necho $?", 0, "1"),
            ("for x in a b\ndo\n [ $x = b ] && echo $x\ndone\necho c", 0, "b c"),
            ("for x in a b; do\n false\n echo $x\ndone", 1, ""),
            ("case done in\ndone) echo a ;;\nif)\n;;\nesac\n! true\necho b", 1, "a"),
            ("f()\n{\n echo 'a\nb'\n}\nf", 0, "a b"),
            ("cat << E\nif '\nE\necho \\\n b\nx=$(\necho c)\necho $x", 0, "if ' b c"),
            ("if false\nthen\n :\nelse\n echo a\nfi\nfalse && :\necho b", 1, "a"),
        ] {
            let ran = std::process::Command::new("sh").args(["-c", &stop_at_first_failure(command)]).output().unwrap();
            let words = String::from_utf8_lossy(&ran.stdout).split_whitespace().collect::<Vec<_>>().join(" ");
            assert_eq!((ran.status.code(), words.as_str()), (Some(code), printed), "{command}");
        }
    }
}
