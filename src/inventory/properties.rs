//! Seeded property tests of the readers and the editors.

use proptest::prelude::*;
use serde_json::json;

use super::sources::Sources;
use super::{Inventory, edit};
use crate::model::literal;
use crate::model::{Value, seeded};

/// Text made of the pieces that mean something to a reader, which random characters rarely hit.
fn soup(pieces: &'static str) -> impl Strategy<Value = String> {
    let piece = prop_oneof![9 => proptest::sample::select(pieces.split('|').map(str::to_owned).collect::<Vec<_>>()), 1 => ".{0,2}"];
    proptest::collection::vec(piece, 0..24).prop_map(|pieces| pieces.concat())
}

fn data() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![any::<i32>().prop_map(Value::from), "[ -z]{0,8}".prop_map(Value::from)];
    leaf.prop_recursive(3, 12, 3, |inner| proptest::collection::vec(inner, 0..3).prop_map(Value::from))
}

proptest! {
    #![proptest_config(seeded(1500))]

    #[test]
    fn any_text_is_read_or_refused_at_a_place(
        name in prop_oneof![Just("i.ini"), Just("i.yml")],
        text in soup("[|]|:|\n|\n  |\r| |a|b|all|hosts|vars|children|=|'|\"|#|\\|0|9|-|{|}|,|&a |*a|<<|!vault |é"),
        pattern in soup("a|all|[|]|:|,|!|&|~|*|?|-|1|(|é"),
    ) {
        match Inventory::parse(&std::path::Path::new("/nowhere").join(name), &text) {
            Ok(inventory) => {
                inventory.hosts.keys().for_each(|host| drop(inventory.connection(host)));
                prop_assert!(inventory.select(&pattern).unwrap_or_default().iter().all(|host| inventory.hosts.contains_key(host)));
                prop_assert_eq!(inventory.members("all").len(), inventory.hosts.len());
            }
            Err(fault) => prop_assert!(fault.place.is_some() && fault.hint.is_some(), "{fault:?}"),
        }
    }

    #[test]
    fn a_value_reads_back_from_each_format(value in data()) {
        prop_assert_eq!(&literal::python(&value.to_string()), &value);
        for text in [json!({"all": {"hosts": {"h": {"v": value}}}}).to_string(), format!("all:\n hosts:\n  h:\n   v: {value}")] {
            prop_assert_eq!(&Inventory::parse("/nowhere/i.yml".as_ref(), &text).unwrap().hosts["h"]["v"], &value);
        }
    }

    #[test]
    fn an_edit_keeps_every_line_that_is_not_about_the_two_hosts(
        noise in proptest::collection::vec("([ \t]*(#[ -~é]{0,9})?)\r?\n", 6),
    ) {
        let lines = ["[etcd] \n", "old ip=1\n", "\tpeer  ip=2 # é\r\n", "[spare]\n", "new\n", "[all:vars]\nv = 1\n"];
        let text: String = lines.iter().zip(&noise).map(|(line, noise)| format!("{noise}{line}")).collect();
        let file = edit::File::among(Sources::of("/nowhere/i.ini", &text), &Inventory::none()).unwrap();
        let edited = edit::replace_host(&file, &text, "old", "new", &[]).unwrap();
        let others = |text: &str| -> String { text.split_inclusive('\n').filter(|it| !matches!(it.trim(), "old ip=1" | "new")).collect() };
        prop_assert!(others(&edited).starts_with(&others(&text)), "{edited:?}");
    }
}
