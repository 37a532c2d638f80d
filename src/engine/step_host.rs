//! An action that works through the cluster on one host or node takes the step's host, unless it is given another.

use std::borrow::Cow;

use crate::actions::arguments::arguments;
use crate::actions::catalogue::{self, Entry};
use crate::model::yaml::{Content, Node};
use crate::spec::Call;

/// The argument that may be left out. An optional one is not filled in, since its absence has a meaning of its own.
pub fn argument(action: &Entry) -> Option<&str> {
    if action.scope.needs_hosts() {
        return None;
    }
    let mut required = arguments(&action.schema).into_iter().filter(|argument| argument.required);
    required.find(|argument| matches!(argument.name, "host" | "node")).map(|argument| argument.name)
}

/// The argument that the step's host stands in for, if the call leaves it out.
pub fn omitted(call: &Call) -> Option<&'static str> {
    catalogue::find(&call.action).and_then(argument).filter(|name| call.args.get(name).is_none())
}

/// The call's arguments, as if the step's host were written among them.
pub fn completed(call: &Call, has_hosts: bool) -> Cow<'_, Node> {
    let Some(name) = omitted(call).filter(|_| has_hosts) else {
        return Cow::Borrowed(&call.args);
    };
    let Some(written) = call.args.entries() else { return Cow::Borrowed(&call.args) };
    let node = |content| Node { place: call.args.place.clone(), content, tag: None, extent: Default::default() };
    let scalar = |text: &str| node(Content::Scalar { text: text.into(), plain: false });
    let mut entries = vec![(scalar(name), scalar("{{ inventory_hostname }}"))];
    entries.extend(written.into_iter().map(|(key, value)| (key.clone(), value.clone())));
    Cow::Owned(node(Content::Map(entries)))
}
