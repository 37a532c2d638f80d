//! Splits shell code into simple commands and their words.

/// Words that a command may follow.
const KEYWORDS: [&str; 10] = ["!", "{", "if", "then", "elif", "else", "while", "until", "do", "time"];

#[derive(Debug, Default)]
pub struct SimpleCommand {
    /// Without their quotes.
    pub words: Vec<String>,
    /// Whether the command before it is piped into it.
    pub is_piped: bool,
}

impl SimpleCommand {
    pub fn keywords(&self) -> &[String] {
        &self.words[..self.words.iter().take_while(|word| KEYWORDS.contains(&word.as_str())).count()]
    }

    /// The program and its arguments.
    pub fn call(&self) -> &[String] {
        let rest = &self.words[self.keywords().len()..];
        let is_assignment =
            |word: &&String| word.split_once('=').is_some_and(|(name, _)| super::is_variable_name(name));
        &rest[rest.iter().take_while(is_assignment).count()..]
    }
}

/// The command that is being read. A `$(` puts it aside for another.
#[derive(Default)]
struct Open {
    command: SimpleCommand,
    word: Option<String>,
    quote: Option<char>,
    parentheses: usize,
}

impl Open {
    fn push(&mut self, character: char) {
        self.word.get_or_insert_default().push(character);
    }

    fn end_word(&mut self) {
        self.command.words.extend(self.word.take());
    }

    fn end_command(&mut self, commands: &mut Vec<SimpleCommand>) {
        self.end_word();
        if !self.command.words.is_empty() {
            commands.push(std::mem::take(&mut self.command));
        }
    }
}

/// `code` has no comments and no here-documents.
pub fn commands(code: &str) -> Vec<SimpleCommand> {
    let mut commands = Vec::new();
    let mut outer = Vec::new();
    let mut open = Open::default();
    let mut characters = code.chars().peekable();
    while let Some(character) = characters.next() {
        match (open.quote, character) {
            (Some(quote), _) if quote == character => open.quote = None,
            (Some('\''), _) => open.push(character),
            (_, '\\') => characters.next().filter(|next| *next != '\n').into_iter().for_each(|next| open.push(next)),
            (_, '$') if characters.next_if_eq(&'(').is_some() => outer.push(std::mem::take(&mut open)),
            (Some(_), _) => open.push(character),
            (None, '\'' | '"' | '`') => {
                open.quote = Some(character);
                open.word.get_or_insert_default();
            }
            (None, ' ' | '\t') => open.end_word(),
            (None, '&' | '|') if open.word.as_ref().is_some_and(|word| word.ends_with(['<', '>'])) => {
                open.push(character)
            }
            (None, '\n' | ';' | '&' | '|' | '(' | ')') => {
                open.end_command(&mut commands);
                match character {
                    '|' => open.command.is_piped = characters.next_if_eq(&'|').is_none(),
                    '(' => open.parentheses += 1,
                    ')' if open.parentheses > 0 => open.parentheses -= 1,
                    ')' if !outer.is_empty() => {
                        open = outer.pop().unwrap_or_default();
                        open.push('$');
                    }
                    _ => {}
                }
            }
            (None, _) => open.push(character),
        }
    }
    open.end_command(&mut commands);
    commands
}
