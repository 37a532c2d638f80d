//! Follows a command's quotes, comments and here-documents.

use super::HOLE;
use crate::model::fault::{Fault, Result};

/// How the shell reads the text around a hole.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Context {
    Bare,
    Substitution,
    Parentheses,
    Single,
    Double,
    Comment,
    Backticks,
    Parameter,
    Arithmetic,
    DollarSingle,
}

#[derive(Default)]
pub struct Scan {
    /// Each hole's context.
    pub holes: Vec<Context>,
    /// The command without its comments and here-documents.
    pub code: String,
    pub lines: Vec<LineStart>,
}

/// The start of a line, other than the first, that is outside all quotes and parentheses.
pub struct LineStart {
    pub in_command: usize,
    pub in_code: usize,
}

pub fn scan(command: &str) -> Result<Scan> {
    Scanner::default().scan(command)
}

#[derive(Default)]
struct Scanner {
    open: Vec<Context>,
    /// Delimiters of the here-documents that start at the next line.
    documents: Vec<String>,
    /// A `case` pattern's lone `)` cannot be told from the end of `$(`.
    case_in_substitution: bool,
    found: Scan,
}

impl Scanner {
    fn scan(mut self, command: &str) -> Result<Scan> {
        use Context::*;
        let mut rest = command;
        let mut at_word_start = true;
        while let Some(character) = rest.chars().next() {
            let context = self.open.last().copied().unwrap_or(Bare);
            let bare = matches!(context, Bare | Substitution | Parentheses);
            let mut taken = character.len_utf8();
            let mut separates = bare && " \t\n;&|(<>".contains(character);
            match (context, character) {
                (_, HOLE) => self.hole(context)?,
                (Comment, '\n') => {
                    self.open.pop();
                    continue;
                }
                (Single | DollarSingle, '\'') | (Double, '"') | (Backticks, '`') | (Parameter, '}') => {
                    self.open.pop();
                }
                (Single | Comment, _) => {}
                (_, '\\' | '$') if rest[1..].starts_with(HOLE) => {
                    return Err(unsafe_place(&format!("after `{character}`")));
                }
                (_, '\\') => {
                    taken += rest[1..].chars().next().map_or(0, char::len_utf8);
                    separates = at_word_start && rest[1..].starts_with('\n');
                }
                (Backticks | DollarSingle, _) => {}
                (_, '`') => self.open.push(Backticks),
                (_, '$') => {
                    let openers: [(&str, &[Context]); 4] = [
                        ("$((", &[Arithmetic, Parentheses]),
                        ("$(", &[Substitution]),
                        ("${", &[Parameter]),
                        ("$'", &[DollarSingle]),
                    ];
                    let opener = openers.iter().find(|(start, _)| rest.starts_with(start) && (bare || *start != "$'"));
                    if let Some((start, contexts)) = opener {
                        self.open.extend(*contexts);
                        taken = start.len();
                        separates = *start == "$(";
                    }
                }
                (Double, _) => {}
                (_, '"') => self.open.push(Double),
                (Parameter, '\'') if self.open.contains(&Double) => {}
                (_, '\'') => self.open.push(Single),
                (Parameter, _) => {}
                (_, '(') => self.open.push(Parentheses),
                (_, ')') => separates = matches!(self.open.pop(), None | Some(Parentheses)),
                _ if self.open.contains(&Arithmetic) => {}
                (_, '#') if at_word_start => self.open.push(Comment),
                (_, '<') if rest.starts_with("<<<") => taken = 3,
                (_, '<') if rest.starts_with("<<") => taken = self.announce_document(rest)?,
                (_, '\n') => taken += self.skip_documents(&rest[1..])?,
                _ if at_word_start && rest.starts_with("case ") => {
                    self.case_in_substitution |= self.open.contains(&Substitution)
                }
                _ => {}
            }
            at_word_start = separates;
            if self.open.last() != Some(&Comment) {
                self.found.code += if character == '\n' { "\n" } else { &rest[..taken] };
            }
            rest = &rest[taken..];
            if character == '\n' && self.open.is_empty() {
                let in_command = command.len() - rest.len();
                let in_code = self.found.code.len();
                self.found.lines.push(LineStart { in_command, in_code });
            }
        }
        Ok(self.found)
    }

    fn hole(&mut self, context: Context) -> Result<()> {
        let forbidden = self.open.iter().find_map(|open| match open {
            Context::Backticks => Some("inside backticks"),
            Context::Parameter => Some("inside `${...}`"),
            Context::Arithmetic => Some("inside `$((...))`"),
            Context::DollarSingle => Some("inside `$'...'`"),
            _ => None,
        });
        if let Some(place) = forbidden.or(self.case_in_substitution.then_some("after a `case` inside `$(...)`")) {
            return Err(unsafe_place(place));
        }
        self.found.holes.push(context);
        Ok(())
    }

    fn announce_document(&mut self, rest: &str) -> Result<usize> {
        let word = rest[2..].trim_start_matches('-').trim_start_matches([' ', '\t']);
        let length = word
            .find(|character: char| character.is_whitespace() || ";&|<>()".contains(character))
            .unwrap_or(word.len());
        if word[..length].contains(HOLE) {
            return Err(unsafe_place("in a here-document"));
        }
        self.documents.push(word[..length].replace(['\'', '"', '\\'], ""));
        Ok(rest.len() - word.len() + length)
    }

    fn skip_documents(&mut self, rest: &str) -> Result<usize> {
        let mut lines = rest.split_inclusive('\n');
        let mut length = 0;
        for delimiter in self.documents.drain(..) {
            for line in lines.by_ref() {
                length += line.len();
                if line.trim_start_matches('\t').trim_end_matches('\n') == delimiter {
                    break;
                }
            }
        }
        if rest[..length].contains(HOLE) { Err(unsafe_place("in a here-document")) } else { Ok(length) }
    }
}

fn unsafe_place(place: &str) -> Fault {
    Fault::new(format!("a value {place} cannot be quoted safely"))
        .hint("pass it through `env` or `stdin`, or add `| raw` if it is meant as shell code")
}
