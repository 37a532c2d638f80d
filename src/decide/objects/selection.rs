//! Which objects the operator asks for.

use crate::model::fault::{Fault, Result};

#[derive(Debug, PartialEq, Eq)]
pub struct Selection {
    pub namespace: String,
    /// Kinds and names. Without any, it is the whole namespace.
    pub objects: Vec<(String, String)>,
}

impl Selection {
    pub fn parse(namespace: Option<&str>, objects: Option<&str>) -> Result<Self> {
        let empty = |name: &str| {
            Fault::new(format!("`{name}` is empty")).hint("if it came from a shell variable, check that it is set")
        };
        if namespace.is_none() && objects.is_none() {
            return Err(Fault::new("nothing is selected")
                .hint("add -e namespace=NAME, and for single objects -e objects=KIND/NAME"));
        }
        let namespace = namespace.unwrap_or("default").trim().to_lowercase();
        if namespace.is_empty() {
            return Err(empty("namespace"));
        }
        if !namespace.chars().all(|it| it.is_ascii_alphanumeric() || it == '-') {
            return Err(Fault::new(format!("`{namespace}` is not the name of a namespace"))
                .hint("name one namespace for each run"));
        }
        let pair = |item: &str| match item.split_once('/') {
            Some((kind, name)) if !kind.is_empty() && !name.contains('/') && !name.trim_matches('.').is_empty() => {
                Ok((kind.to_owned(), name.to_owned()))
            }
            _ => Err(Fault::new(format!("`{item}` in `objects` is not KIND/NAME"))
                .hint("write them as in deployment/web,secret/db, and give their namespace with -e namespace=NAME")),
        };
        let items = objects.unwrap_or_default().split(|it: char| it == ',' || it.is_whitespace());
        let pairs = items.filter(|item| !item.is_empty()).map(pair).collect::<Result<Vec<_>>>()?;
        if objects.is_some() && pairs.is_empty() {
            return Err(empty("objects"));
        }
        Ok(Self { namespace, objects: pairs })
    }
}
