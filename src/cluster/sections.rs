//! Runs a script that prints named sections.

use std::collections::HashMap;

use crate::model::digest::random_word;
use crate::model::fault::Result;
use crate::model::shell::with_variables;
use crate::transport::host::{Command, Host};

/// Runs a script that prints named sections, and gives them by name.
pub async fn read_sections(host: &Host, script: &str, variables: &[(&str, &str)]) -> Result<HashMap<String, String>> {
    sections_of(host, Command::script(script, variables)).await
}

pub async fn sections_of(host: &Host, command: Command) -> Result<HashMap<String, String>> {
    let mark = random_word(16);
    let command = Command { script: with_variables(&[("mark", &mark)], &command.script), ..command };
    let output = host.probe(&command).await?.ok(&format!("{}: looking at the host", host.name))?;
    let parts = output
        .split(&format!("\n{mark} "))
        .filter_map(|part| part.split_once('\n'))
        .map(|(name, body)| (name.into(), body.into()))
        .collect();
    Ok(parts)
}
