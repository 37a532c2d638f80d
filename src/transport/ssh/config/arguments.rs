//! Arguments for `ssh`, as Ansible's settings hold them.

use super::{Line, Settings};
use crate::model::fault::{Fault, Result};
use crate::model::text::expand_home;

const WITH_VALUE: [(char, &str); 13] = [
    ('B', "BindInterface"),
    ('b', "BindAddress"),
    ('c', "Ciphers"),
    ('D', "DynamicForward"),
    ('I', "PKCS11Provider"),
    ('i', "IdentityFile"),
    ('J', "ProxyJump"),
    ('L', "LocalForward"),
    ('l', "User"),
    ('m', "MACs"),
    ('p', "Port"),
    ('R', "RemoteForward"),
    ('S', "ControlPath"),
];
const SWITCHES: [(char, &str, &str); 4] = [
    ('4', "AddressFamily", "inet"),
    ('6', "AddressFamily", "inet6"),
    ('A', "ForwardAgent", "yes"),
    ('a', "ForwardAgent", "no"),
];
const HARMLESS: &str = "2CKkMqTtvXxYy";

impl Settings {
    pub fn offer_arguments(&mut self, origin: &str, text: &str) -> Result<()> {
        let bad = |what: String| {
            Fault::new(format!("{origin}: {what}")).hint("write it as options of `ssh`, such as -o Name=value")
        };
        let mut words = shlex::split(text).ok_or_else(|| bad("a quotation mark is not closed".to_owned()))?.into_iter();
        while let Some(word) = words.next() {
            let letters = word.strip_prefix('-').ok_or_else(|| bad(format!("`{word}` is not an option")))?;
            for (at, letter) in letters.char_indices().filter(|(_, letter)| !HARMLESS.contains(*letter)) {
                if let Some((_, key, value)) = SWITCHES.iter().find(|(known, ..)| *known == letter) {
                    self.offer(Line::of(key, value, origin));
                    continue;
                }
                let attached = Some(letters[at + letter.len_utf8()..].to_owned()).filter(|rest| !rest.is_empty());
                let value = attached.or_else(|| words.next()).ok_or_else(|| bad(format!("-{letter} has no value")));
                match (letter, WITH_VALUE.iter().find(|(known, _)| *known == letter)) {
                    ('o', _) => Line::parse(&value?, origin.to_owned())?.into_iter().for_each(|line| self.offer(line)),
                    ('F', _) => self.file = Some(expand_home(&value?)),
                    (_, Some((_, key))) => self.offer(Line::of(key, value?, origin)),
                    _ => return Err(bad(format!("-{letter} is not supported"))),
                }
                break;
            }
        }
        Ok(())
    }
}
