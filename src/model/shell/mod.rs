//! Puts values into shell commands so that they stay text.

mod lines;
mod misuse;
mod scanner;
mod words;

pub use lines::stop_at_first_failure;
use scanner::Context;

use super::fault::Result;

/// Stands for a value in a command. No command can hold it, since no shell can.
pub const HOLE: char = '\0';

/// One word that the shell reads back as `text`.
pub fn quote(text: &str) -> String {
    let plain = |character: char| character.is_ascii_alphanumeric() || "_./:@%+-".contains(character);
    if !text.is_empty() && text.chars().all(plain) { text.to_owned() } else { in_single_quotes(text) }
}

fn in_single_quotes(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

/// `script`, preceded by assignments of the variables that it reads.
pub fn with_variables(variables: &[(&str, &str)], script: &str) -> String {
    variables.iter().map(|(name, value)| format!("{name}={}\n", quote(value))).collect::<String>() + script
}

/// Each text as one word, with spaces between them.
pub fn quote_all(texts: &[impl AsRef<str>]) -> String {
    texts.iter().map(|text| quote(text.as_ref())).collect::<Vec<_>>().join(" ")
}

pub fn is_variable_name(name: &str) -> bool {
    name.starts_with(|first: char| !first.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

/// Replaces each hole with its words: separate ones where the place is bare, else joined by spaces.
pub fn fill(command: &str, values: &[Vec<String>]) -> Result<String> {
    let scan = scanner::scan(command)?;
    misuse::check(&scan, values)?;
    let mut pieces = command.split(HOLE);
    let mut filled = pieces.next().unwrap_or_default().to_owned();
    for ((after, context), words) in pieces.zip(scan.holes).zip(values) {
        let joined = words.join(" ");
        // Unquoted, a value could extend a variable's name or become a file descriptor.
        let fuses = filled.trim_end_matches(|c: char| c.is_ascii_alphanumeric() || c == '_').ends_with('$')
            || after.starts_with(['<', '>']);
        filled += &match context {
            Context::Single => joined.replace('\'', r"'\''"),
            Context::Double if !fuses && !joined.contains(['"', '$', '`', '\\']) => joined,
            Context::Double => format!("\"{}\"", in_single_quotes(&joined)),
            Context::Comment => joined.replace('\n', " "),
            _ => words
                .iter()
                .map(|word| if fuses { in_single_quotes(word) } else { quote(word) })
                .collect::<Vec<_>>()
                .join(" "),
        };
        filled += after;
    }
    Ok(filled)
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    const COMMANDS: [&str; 8] = [
        "printf %s @",
        "printf %s '@'",
        "printf %s \"@\"",
        "x=; printf %s \"$x@\"",
        "x=; printf %s $x@",
        "v=\"$(printf %s. \"@\")\"; printf %s \"${v%.}\"",
        "cat <<E >/dev/null\n'\nE\nprintf %s @ # it's @",
        ": $((1 << 2)) `true`; printf %s @>&1",
    ];

    proptest! {
        #![proptest_config(crate::model::seeded(48))]
        #[test]
        fn the_shell_reads_back_any_value(value in r#"[a-c2'"`$(){}\\ \n;&|*#~é!<>-]{0,12}"#) {
            for place in COMMANDS {
                let command = fill(&place.replace('@', "\0"), &[vec![value.clone()], vec![value.clone()]]).unwrap();
                let output = std::process::Command::new("sh").args(["-c", &command]).output().unwrap();
                prop_assert_eq!(String::from_utf8_lossy(&output.stdout), value.as_str(), "{}", command);
            }
        }
    }

    #[test]
    fn places_that_cannot_hold_text_are_refused() {
        for place in [
            "echo `echo @`",
            "cat <<E\n@\nE",
            "cat <<-'E' # c\n@\nE",
            "echo ${x:-@}",
            "echo $((@))",
            "echo \\@",
            "echo $@",
            "echo \"$(case a in a) echo @;; esac)\"",
        ] {
            assert!(fill(&place.replace('@', "\0"), &[vec!["x".into()]]).is_err(), "{place}");
        }
    }
}
