//! Names the proxy's image in RKE's cluster.yml.

use super::Lines;
use crate::model::Value;
use crate::model::document::require_encodable;
use crate::model::fault::{Fault, Result};
use crate::model::yaml;

const SECTION: &str = "system_images";
const KEY: &str = "nginx_proxy";

/// The file's text with `system_images.nginx_proxy` set, and every other line as it was.
pub fn set_proxy_image(text: &str, image: &str) -> Result<String> {
    let (root, mut file) = (yaml::parse("", text)?, Lines::of(text));
    let mut wanted = root.value();
    if wanted[SECTION][KEY] == image {
        return Ok(text.to_owned());
    }
    let line = |column: usize| format!("{:1$}{KEY}: {2}", "", column.saturating_sub(1), Value::from(image));
    let section = root.entries().unwrap_or_default().into_iter().rfind(|(key, _)| key.text() == Some(SECTION));
    let images = section.and_then(|(_, images)| images.entries()).unwrap_or_default();
    match (section, images.iter().rfind(|(key, _)| key.text() == Some(KEY)), images.first()) {
        (_, Some((key, _)), _) if key.place.line <= file.lines.len() => {
            let old = file.lines.remove(key.place.line - 1);
            let comment = old.find(" #").map_or("", |at| &old[at..]);
            file.insert(key.place.line - 1, [line(key.place.column) + comment]);
        }
        (_, _, Some((first, _))) => file.insert(first.place.line - 1, [line(first.place.column)]),
        (Some((key, _)), ..) if key.place.line <= file.lines.len() => {
            file.lines[key.place.line - 1] =
                file.lines[key.place.line - 1].replacen(" {}", "", 1).replacen(" null", "", 1);
            file.insert(key.place.line, [line(key.place.column + 2)]);
        }
        _ => file.append([format!("{SECTION}:"), line(3)]),
    }
    let (edited, mut images) = (file.lines.concat(), wanted[SECTION].as_object().cloned().unwrap_or_default());
    images.insert(KEY.to_owned(), image.into());
    wanted.as_object_mut().map(|fields| fields.insert(SECTION.to_owned(), images.into()));
    require_encodable(&edited)?;
    match yaml::parse("", &edited) {
        Ok(after) if after.value() == wanted => Ok(edited),
        _ => Err(Fault::new("its layout cannot be edited safely")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_that_line_changes() {
        for (before, after) in [
            ("a: 1", "a: 1\nsystem_images:\n  nginx_proxy: \"i:2\"\n"),
            ("system_images:\r\na: 1\r\n", "system_images:\r\n  nginx_proxy: \"i:2\"\r\na: 1\r\n"),
            ("system_images: {}\n", "system_images:\n  nginx_proxy: \"i:2\"\n"),
            ("system_images:\n    etcd: e\n", "system_images:\n    nginx_proxy: \"i:2\"\n    etcd: e\n"),
            (
                "system_images:\n  a: ''\n  nginx_proxy: '' # ours\n",
                "system_images:\n  a: ''\n  nginx_proxy: \"i:2\" # ours\n",
            ),
        ] {
            assert_eq!(set_proxy_image(before, "i:2").unwrap(), after);
            assert_eq!(set_proxy_image(after, "i:2").unwrap(), after);
        }
    }

    #[test]
    fn an_edit_that_would_change_more_is_refused() {
        for text in
            ["system_images: {etcd: e, nginx_proxy: p}", "system_images:\n  nginx_proxy: &p p\n  alpine: *p\n", "[]"]
        {
            assert!(set_proxy_image(text, "i:2").is_err(), "{text}");
        }
    }
}
