//! The file on the operator's machine from which `file.write` takes its text.

use super::reader::Reader;
use super::{ContentFile, WRITE_FILE};
use crate::model::fault::{Fault, Result};
use crate::model::template;
use crate::model::yaml::{Content, Node};

const TEMPLATE: &str = "template";
/// `file.write` has exactly one of these.
const ARGUMENTS: [&str; 3] = ["content", "src", TEMPLATE];

/// `load` gives the text of a path as the runbook spells it.
pub(super) fn read(reader: &mut Reader, args: &Node, load: impl FnOnce(&str) -> Result<String>) -> Option<ContentFile> {
    // The check of the arguments reports any other shape.
    args.entries()?;
    let given = ARGUMENTS.into_iter().filter_map(|name| Some((name, args.get(name).filter(|node| !node.is_null())?)));
    let [(argument, node)] = given.collect::<Vec<_>>()[..] else {
        reader.fault(
            &args.place,
            format!("`{WRITE_FILE}` needs exactly one of `content`, `src` and `template`"),
            "give the text in `content`, a file to copy in `src`, or a file to render in `template`",
        );
        return None;
    };
    if argument == "content" {
        return None;
    }
    open(argument, node, load).map_err(|fault| reader.faults.push(fault.at(&node.place))).ok()
}

fn open(argument: &str, node: &Node, load: impl FnOnce(&str) -> Result<String>) -> Result<ContentFile> {
    let Some(path) = node.text().filter(|path| !path.is_empty() && !template::is_template(path)) else {
        return Err(Fault::new(format!("`{argument}` must be one plain path, since the file is read before the run"))
            .hint("write a step for each file, and choose between them with `when`"));
    };
    let text = load(path)?;
    let is_template = argument == TEMPLATE;
    if is_template {
        template::file::check_syntax(path, &text)?;
    }
    let text = Node { content: Content::Scalar { text: text.into(), plain: false }, ..node.clone() };
    Ok(ContentFile { path: path.to_owned(), text, is_template })
}
