//! Questions to the operator. With no terminal, nothing ever waits for an answer.

use std::io::IsTerminal;

use crate::model::fault::{Fault, Result};
use crate::report::terminal;

pub fn is_possible() -> bool {
    std::io::stdin().is_terminal()
}

pub fn line(question: &str) -> Option<String> {
    if !is_possible() {
        return None;
    }
    terminal::err(&format!("{question}: "));
    let mut answer = String::new();
    std::io::stdin().read_line(&mut answer).ok().filter(|read| *read > 0).map(|_| answer.trim().to_owned())
}

pub fn secret(question: &str) -> Option<String> {
    if !is_possible() {
        return None;
    }
    rpassword::prompt_password(format!("{}: ", terminal::safe(question))).ok()
}

/// Enter alone never means yes.
pub fn agrees(question: &str) -> bool {
    line(&format!("{question} Type yes")).is_some_and(|answer| matches!(answer.to_lowercase().as_str(), "yes" | "y"))
}

/// Gives the answer, for the audit log.
pub fn confirm(question: &str, yes: bool) -> Result<String> {
    if yes {
        Ok(format!("{question} --yes"))
    } else if !is_possible() {
        Err(Fault::new("there is no terminal to ask for confirmation; nothing was changed").hint("add --yes"))
    } else if agrees(question) {
        Ok(format!("{question} yes"))
    } else {
        Err(Fault::new("not confirmed; nothing was changed"))
    }
}
