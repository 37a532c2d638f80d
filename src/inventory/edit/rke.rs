//! Names the proxy's image in RKE's cluster.yml.

use crate::model::fault::Result;
use crate::model::yaml::edit::{Editor, Entry, Path, Position, Scalar};

const SECTION: &str = "system_images";
const KEY: &str = "nginx_proxy";

/// The file's text with `system_images.nginx_proxy` set, and every other line as it was.
pub fn set_proxy_image(text: &str, image: &str) -> Result<String> {
    let mut editor = Editor::new(text)?;
    let section = Path::of(&[SECTION]);
    let value = Scalar::DoubleQuoted(image);
    match editor.get(&section.join(KEY)) {
        Some(current) if current.text() == Some(image) => {}
        Some(_) => editor.set(&section.join(KEY), value)?,
        None => editor.add_key(&section, &Entry::new(KEY, value), Position::First)?,
    }
    Ok(editor.into_text())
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
