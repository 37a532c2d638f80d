use super::*;

fn path(dotted: &str) -> Path {
    Path::of(&dotted.split_terminator('.').collect::<Vec<_>>())
}

/// Makes the edit with both kinds of line end.
fn assert_edit(before: &str, after: &str, edit: impl Fn(&mut Editor) -> Result<()>) {
    for line_end in ["\n", "\r\n"] {
        let mut editor = Editor::new(&before.replace('\n', line_end)).unwrap();
        edit(&mut editor).unwrap_or_else(|fault| panic!("{before:?}: {fault}"));
        assert_eq!(editor.into_text(), after.replace('\n', line_end));
    }
}

fn assert_refused(text: &str, edit: impl Fn(&mut Editor) -> Result<()>) {
    let mut editor = Editor::new(text).unwrap();
    assert!(edit(&mut editor).is_err(), "{text:?} became {:?}", editor.text);
    assert_eq!(editor.into_text(), text);
}

#[test]
fn setting_a_value_changes_only_its_bytes() {
    for (before, at, after) in [
        ("é: 'é' # é\na:   \"old\"  # why\n", "a", "é: 'é' # é\na:   new  # why\n"),
        ("a: 'it''s' # why\n", "a", "a: new # why\n"),
        ("a: # why\nb:\n", "a", "a: new # why\nb:\n"),
        ("a: ~\nb:", "b", "a: ~\nb: new"),
        ("a: ~ # why\n", "a", "a: new # why\n"),
        ("    a: old\r", "a", "    a: new\r"),
        ("a: one\n  two\nb: 1\n", "a", "a: new\nb: 1\n"),
        ("a: &x 1\nb: *x\n", "b", "a: &x 1\nb: new\n"),
        ("a: 1\na: 2\n", "a", "a: 1\na: new\n"),
        ("a:\n- x\n- y # why\n", "a.1", "a:\n- x\n- new # why\n"),
        ("- a: 1\n  b: 2\n", "0.a", "- a: new\n  b: 2\n"),
    ] {
        assert_edit(before, after, |editor| editor.set(&path(at), Scalar::Plain("new")));
    }
}

#[test]
fn a_plain_value_is_quoted_if_it_would_read_as_another() {
    for text in ["x # y", "x: y", "[::1]:6443", "", "null", "*x", " x", "x\ny"] {
        let mut editor = Editor::new("a: 1\n").unwrap();
        editor.set(&path("a"), Scalar::Plain(text)).unwrap();
        assert_eq!(editor.root.value()["a"], text);
    }
}

#[test]
fn a_missing_key_is_added_with_the_mappings_above_it() {
    for (before, at, after) in [
        ("# only this\n", "a", "# only this\na: new\n"),
        ("x: 1\n# end", "a.b", "x: 1\n# end\na:\n  b: new\n"),
        ("a: ~ # why\nz: 1\n", "a.b", "a: # why\n  b: new\nz: 1\n"),
        ("a:\n    x:\n    - 1\n\n# z\nz: 1\n", "a.b", "a:\n    x:\n    - 1\n    b: new\n\n# z\nz: 1\n"),
        ("a:\n  x: |\n    one\n\n    two\nz: 1\n", "a.b", "a:\n  x: |\n    one\n\n    two\n  b: new\nz: 1\n"),
        ("a:\n  x: [1,\n    2\n  ]\nz: 1\n", "a.b", "a:\n  x: [1,\n    2\n  ]\n  b: new\nz: 1\n"),
        ("- x: 1\n- y\n", "0.b", "- x: 1\n  b: new\n- y\n"),
        ("a: {x: 1} # why\n", "a.b", "a: {b: new, x: 1} # why\n"),
    ] {
        assert_edit(before, after, |editor| editor.set(&path(at), Scalar::Plain("new")));
    }
}

#[test]
fn a_removal_takes_the_lines_and_comments_of_that_key_or_item_alone() {
    for (before, at, after) in [
        ("a: # one\n  x: 1\n# two\n  y:\n  # three\n\n# b\nb: 1\n", "a", "\n# b\nb: 1\n"),
        ("a:\n- 1\n- 2\nb: 1\n", "a", "b: 1\n"),
        ("a:\n  x:\nb: 1\n", "a.x", "a:\nb: 1\n"),
        ("a:\n- x: 1\n  y: 2\n- z\n", "a.0", "a:\n- z\n"),
        ("a:\n  - x\n  - y # why", "a.1", "a:\n  - x\n"),
    ] {
        assert_edit(before, after, |editor| editor.remove(&path(at)));
    }
}

#[test]
fn a_new_item_is_indented_as_its_neighbour() {
    let add = |editor: &mut Editor| editor.add_item_after(&path("a.0"), Scalar::Plain("--new"));
    assert_edit("a:\n  -   x # why\n  - y\n", "a:\n  -   x # why\n  -   --new\n  - y\n", add);
    assert_edit("a:\n- x", "a:\n- x\n- --new\n", add);
}

#[test]
fn a_key_moves_with_its_comments_and_aliases() {
    let before = "d: &d {u: 1}\na:\n  h: # why\n    <<: *d\n\n    v: 'x'\n  k:\nb:\n    z:\n";
    let after = "d: &d {u: 1}\na:\n  k:\nb:\n    h: # why\n      <<: *d\n\n      v: 'x'\n    z:\n";
    assert_edit(before, after, |editor| {
        let entry = editor.entry(&path("a.h"))?;
        editor.remove(&path("a.h"))?;
        editor.add_key(&path("b"), &entry, Position::First)
    });
}

#[test]
fn an_edit_that_would_mean_something_else_is_refused() {
    for text in
        ["a: {b: 1}", "a:\n  b: &x 1\nc: *x\n", "a: &x\n  b: 1\nc: *x\n", "a:\n  b: !unsafe x\n", "a: text", "a: [1]"]
    {
        assert_refused(text, |editor| editor.set(&path("a.b"), Scalar::Plain("new")));
    }
    for (text, at) in [("a: [1, 2]", "a.0"), ("- a: 1\n  b: 2\n", "0.a"), ("a: &x 1\nb: *x\n", "a"), ("a: 1", "b")] {
        assert_refused(text, |editor| editor.remove(&path(at)));
    }
    assert_refused("a: [1]", |editor| editor.add_item_after(&path("a.0"), Scalar::Plain("new")));
    assert_refused("a:\n  b: 1\n", |editor| editor.add_item_after(&path("a.b"), Scalar::Plain("new")));
}

#[test]
fn a_shared_collection_is_edited_only_on_request() {
    let mut editor = Editor::new("a: &x\n  b: 1\n  c: 2\nd: *x\n").unwrap().editing_shared();
    editor.remove(&path("d.b")).unwrap();
    assert_eq!(editor.into_text(), "a: &x\n  c: 2\nd: *x\n");
}
