//! Follows secrets through templates: whatever is rendered after reading one is a secret too.

use std::cell::RefCell;
use std::sync::Arc;

use minijinja::Value as Context;
use minijinja::value::{Enumerator, Object, ObjectRepr, Serde};

use super::secrets::{self, MASK, names};
use super::{Fields, Value};

/// A value, and which parts of it came from a secret.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Traced {
    pub value: Value,
    /// The value as it may be shown, if that differs.
    masked: Option<Value>,
    /// The secret texts in it.
    pub secrets: Vec<String>,
}

impl From<Value> for Traced {
    fn from(value: Value) -> Self {
        Self { value, ..Self::default() }
    }
}

impl Traced {
    /// Also masks it in other text from now on. A flag or nothing is no secret.
    pub fn secret(value: Value) -> Self {
        secrets::remember_value(&value);
        let is_empty = matches!(value, Value::Null | Value::Bool(_)) || value == "";
        if is_empty { value.into() } else { Self::with_mask(value, MASK.into()) }
    }

    /// `masked` has the shape of `value`, down to the parts that it masks.
    pub fn with_mask(value: Value, masked: Value) -> Self {
        if value == masked {
            value.into()
        } else {
            Self { secrets: differing(&value, &masked), value, masked: Some(masked) }
        }
    }

    /// Text with these secrets in it. A short one would give itself away by being masked where it stands by chance.
    pub fn holding(text: String, secrets: Vec<String>, is_verbatim: bool) -> Self {
        secrets.iter().for_each(|secret| secrets::remember(secret));
        let masked = if is_verbatim && secrets.iter().all(|secret| secret.len() >= secrets::MASKED_EVERYWHERE) {
            secrets::masker(&secrets)(&text)
        } else {
            MASK.to_owned()
        };
        Self { value: text.into(), masked: Some(masked.into()), secrets }
    }

    /// The value of a variable, or of a key in one, which its name may make a secret.
    pub fn named(self, name: &str) -> Self {
        if names::is_secret(name, &self.value) { Self::secret(self.value) } else { self }
    }

    /// The same for every key inside it.
    pub fn with_named_parts(self) -> Self {
        match self.items() {
            _ if self.masked.as_ref().is_some_and(Value::is_string) => self,
            Some(items) => items.into_iter().map(Self::with_named_parts).collect(),
            None if self.value.is_object() => self
                .entries()
                .into_iter()
                .map(|(name, it)| (name.clone(), it.with_named_parts().named(&name)))
                .collect(),
            None => self,
        }
    }

    pub fn is_secret(&self) -> bool {
        self.masked.is_some()
    }

    pub fn shown(&self) -> &Value {
        self.masked.as_ref().unwrap_or(&self.value)
    }

    /// Another form of the same value.
    pub fn converted(&self, value: Value) -> Self {
        if value == self.value {
            self.clone()
        } else if self.is_secret() {
            Self::secret(value)
        } else {
            value.into()
        }
    }

    fn part(&self, index: impl serde_json::value::Index) -> Option<Self> {
        let value = self.value.get(&index)?.clone();
        Some(match &self.masked {
            Some(masked) => Self::with_mask(value, masked.get(&index).cloned().unwrap_or(MASK.into())),
            None => value.into(),
        })
    }

    pub fn items(&self) -> Option<Vec<Self>> {
        (0..self.value.as_array()?.len()).map(|index| self.part(index)).collect()
    }

    pub fn entries(&self) -> Vec<(String, Self)> {
        let names = self.value.as_object().into_iter().flat_map(Fields::keys);
        names.filter_map(|name| Some((name.clone(), self.part(name)?))).collect()
    }

    /// Call this only once a template asks for the value, since that counts as reading it.
    pub fn context(&self) -> Context {
        match &self.masked {
            Some(Value::Array(_) | Value::Object(_)) => return Context::from_object(self.clone()),
            Some(_) => TRACE.with_borrow_mut(|trace| trace.has_read = true),
            None => {}
        }
        Context::from(Serde(&self.value))
    }
}

fn differing(value: &Value, masked: &Value) -> Vec<String> {
    match (value, masked) {
        _ if value == masked => Vec::new(),
        (Value::Array(items), Value::Array(masked)) => {
            items.iter().zip(masked).flat_map(|(item, masked)| differing(item, masked)).collect()
        }
        (Value::Object(fields), Value::Object(_)) => {
            fields.iter().flat_map(|(name, item)| differing(item, &masked[name])).collect()
        }
        _ => secrets::texts_in(value),
    }
}

impl FromIterator<Traced> for Traced {
    fn from_iter<I: IntoIterator<Item = Traced>>(items: I) -> Self {
        let items: Vec<Self> = items.into_iter().collect();
        let masked = items.iter().any(Self::is_secret).then(|| items.iter().map(|it| it.shown().clone()).collect());
        let secrets = items.iter().flat_map(|item| item.secrets.clone()).collect();
        Self { value: items.into_iter().map(|item| item.value).collect(), masked, secrets }
    }
}

impl FromIterator<(String, Traced)> for Traced {
    fn from_iter<I: IntoIterator<Item = (String, Traced)>>(entries: I) -> Self {
        let (names, items): (Vec<String>, Vec<Self>) = entries.into_iter().unzip();
        let by_name = |list: Value| match list {
            Value::Array(items) => names.iter().cloned().zip(items).collect(),
            other => other,
        };
        let Self { value, masked, secrets } = items.into_iter().collect();
        Self { value: by_name(value), masked: masked.map(by_name), secrets }
    }
}

/// A list or a mapping with secrets in some places. Reading its other places reads no secret.
impl Object for Traced {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        if self.value.is_array() { ObjectRepr::Seq } else { ObjectRepr::Map }
    }

    fn get_value(self: &Arc<Self>, key: &Context) -> Option<Context> {
        let part = if self.value.is_array() { self.part(key.as_usize()?) } else { self.part(key.as_str()?) };
        part.map(|part| part.context())
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        match &self.value {
            Value::Object(fields) => {
                Enumerator::Values(fields.keys().map(|name| Context::from(name.as_str())).collect())
            }
            list => Enumerator::Seq(list.as_array().map_or(0, Vec::len)),
        }
    }
}

/// What one rendering has done with secrets.
#[derive(Default)]
pub struct Trace {
    /// Whether one was read since the last `{{ value }}` was written.
    pub has_read: bool,
    /// Set for a template that can keep a value for later. All that it writes after reading a secret counts as one.
    keeps_values: bool,
    pub written: Vec<String>,
}

thread_local! {
    // The template engine gives a value no way to tell its renderer that it was read.
    static TRACE: RefCell<Trace> = RefCell::default();
}

pub fn trace<T>(keeps_values: bool, render: impl FnOnce() -> T) -> (T, Trace) {
    let outer = TRACE.replace(Trace { keeps_values, ..Trace::default() });
    (render(), TRACE.replace(outer))
}

/// Called with the text of each `{{ value }}`.
pub fn note_written(text: &str) {
    TRACE.with_borrow_mut(|trace| {
        if trace.has_read && !text.is_empty() {
            trace.written.push(text.to_owned());
        }
        trace.has_read &= trace.keeps_values;
    });
}
