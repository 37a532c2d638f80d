//! An object as a flat list of fields, held against the fields that kubeadm gives it.

use std::fmt;

use crate::model::Value;
use crate::model::text::glob_matches;

/// What lies under these may be a password or a token, so only its name is shown.
const PRIVATE_LISTS: [&str; 2] = ["env[", "users["];

/// One scalar, or one item of a list whose items have no names.
/// An item that has a name stands in the path: `ports[dns].port`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Field {
    pub path: String,
    value: String,
}

impl Field {
    fn fits(&self, pattern: &Self) -> bool {
        glob_matches(&pattern.path, &self.path) && glob_matches(&pattern.value, &self.value)
    }
}

impl fmt::Display for Field {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.value == "*" || PRIVATE_LISTS.iter().any(|list| self.path.contains(list)) {
            return f.write_str(&self.path);
        }
        write!(f, "{}: {}", self.path, self.value)
    }
}

pub fn of(object: &Value) -> Vec<Field> {
    let mut fields = Vec::new();
    collect("", object, &mut fields);
    fields
}

fn collect(path: &str, value: &Value, fields: &mut Vec<Field>) {
    match value {
        Value::Null => {}
        Value::Object(entries) => {
            for (key, entry) in entries {
                collect(format!("{path}.{key}").trim_start_matches('.'), entry, fields);
            }
        }
        Value::Array(items) => {
            for item in items {
                collect_item(path, item, fields);
            }
        }
        scalar => fields.push(Field { path: path.to_owned(), value: text(scalar) }),
    }
}

fn collect_item(list: &str, item: &Value, fields: &mut Vec<Field>) {
    let mut rest = item.clone();
    let Some(name) = rest.as_object_mut().and_then(|entries| entries.remove("name")) else {
        fields.push(Field { path: format!("{list}[]"), value: text(item) });
        return;
    };
    let path = format!("{list}[{}]", text(&name));
    let count_before = fields.len();
    collect(&path, &rest, fields);
    if fields.len() == count_before {
        fields.push(Field { path, value: text(&rest) });
    }
}

fn text(value: &Value) -> String {
    let mut sorted = value.clone();
    sorted.sort_all_objects();
    sorted.as_str().map_or_else(|| sorted.to_string(), str::to_owned)
}

/// The fields of an object that nobody has edited. A `*` stands for any text.
#[derive(Default)]
pub struct Stock {
    pub required: Vec<Field>,
    /// The API's defaults, and what only some versions of kubeadm write.
    pub optional: Vec<Field>,
}

impl Stock {
    /// Reads a table of `stock/`. `under PATH` sets what the next paths start with, `! PATH = VALUE` is a required
    /// field, and `? PATH = VALUE` an optional one. Each `$name` is replaced.
    pub fn parse(table: &str, variables: &[(&str, &str)]) -> Self {
        let mut stock = Self::default();
        let mut parent = "";
        for line in table.lines() {
            if let Some(path) = line.strip_prefix("under ") {
                parent = path;
            }
            let Some((mark, rest)) = line.split_once(' ') else { continue };
            let Some((path, value)) = rest.split_once(" = ") else { continue };
            let value =
                variables.iter().fold(value.to_owned(), |text, (name, it)| text.replace(&format!("${name}"), it));
            let field = Field { path: format!("{parent}.{path}").trim_start_matches('.').to_owned(), value };
            match mark {
                "!" => stock.required.push(field),
                "?" => stock.optional.push(field),
                _ => {}
            }
        }
        stock
    }

    /// One line for each field that has been added, changed or removed.
    pub fn edits(&self, subject: &str, fields: &[Field]) -> Vec<String> {
        let is_stock = |field: &Field| self.required.iter().chain(&self.optional).any(|pattern| field.fits(pattern));
        let added: Vec<&Field> = fields.iter().filter(|field| !is_stock(field)).collect();
        let is_present = |pattern: &Field| fields.iter().any(|field| field.fits(pattern));
        let is_changed =
            |pattern: &Field| !pattern.path.ends_with("[]") && added.iter().any(|it| it.path == pattern.path);
        let removed = self.required.iter().filter(|pattern| !is_present(pattern) && !is_changed(pattern));
        let lines = added.iter().map(|field| format!("{subject} has {field}"));
        lines.chain(removed.map(|field| format!("{subject} does not have {field}"))).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn a_field_that_was_added_changed_or_removed_is_named_once() {
        let stock = Stock::parse("# A table.\n! a = 1\nunder b[x]\n! c[] = $word\n? d = v*", &[("word", "w")]);
        for (object, edits) in [
            (json!({"a": 1, "b": [{"name": "x", "c": ["w"]}]}), vec![]),
            (json!({"a": 1, "b": [{"name": "x", "c": ["w"], "d": "v2"}], "e": {}}), vec![]),
            (json!({"a": 2, "b": [{"name": "x", "c": ["w"]}]}), vec!["it has a: 2"]),
            (
                json!({"a": 1, "b": [{"name": "x", "c": ["u"]}]}),
                vec!["it has b[x].c[]: u", "it does not have b[x].c[]: w"],
            ),
            (
                json!({"b": [{"name": "x", "c": ["w"]}, {"name": "y"}]}),
                vec!["it has b[y]: {}", "it does not have a: 1"],
            ),
        ] {
            assert_eq!(stock.edits("it", &of(&object)), edits);
        }
    }

    #[test]
    fn the_value_of_a_variable_is_not_shown() {
        let container = json!({"env": [{"name": "HTTPS_PROXY", "value": "https://me:password@proxy"}]});
        assert_eq!(Stock::default().edits("it", &of(&container)), ["it has env[HTTPS_PROXY].value"]);
    }
}
