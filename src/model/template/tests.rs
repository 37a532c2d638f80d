use super::*;
use serde_json::json;

fn scope() -> Context {
    context(
        json!({"no": "No", "nil": null, "empty": "", "n": 3, "on": true, "list": ["a b", "c"], "evil": "{{ n }}; rm", "deep": {"key": 1}}),
    )
}

fn names(source: &str, syntax: Syntax) -> Result<std::collections::BTreeSet<String>> {
    Ok(lookups(source, syntax)?.iter().map(Lookup::to_string).collect())
}

#[test]
fn a_lone_expression_keeps_its_type_and_output_is_not_rendered_again() {
    let rendered = render(&json!(["{{ n }}", "n={{ n }} {{ on }}", "{{ list }}", "{{ evil }}!"]), &scope());
    assert_eq!(rendered.unwrap().value, json!([3, "n=3 true", ["a b", "c"], "{{ n }}; rm!"]));
}

#[test]
fn an_undefined_name_is_named_wherever_it_stands() {
    for source in ["{{ deep.kye }}", "x{{ deep.kye }}", "{{ [deep.kye] }}", "{{ deep['kye'] | bool }}"] {
        let fault = render(&json!(source), &scope()).unwrap_err();
        assert_eq!(
            (fault.message.as_str(), fault.hint.as_deref()),
            ("`deep.kye` is undefined", Some("did you mean `key`?"))
        );
    }
}

#[test]
fn a_condition_must_be_boolean() {
    assert_eq!(condition("n > 2", &scope()), Ok(true));
    assert!(condition("'false'", &scope()).is_err());
}

#[test]
fn commands_quote_values_unless_raw() {
    let command = render_command("x {{ list }} {{ evil }} {{ evil | raw }} ${#y}", &scope()).unwrap();
    assert_eq!(command, "x 'a b' c '{{ n }}; rm' {{ n }}; rm ${#y}");
    assert!(names("echo `a {{ n }}`", Syntax::Command).is_err());
    assert!(names("echo `a {{ n | raw }}`", Syntax::Command).is_ok());
}

#[test]
fn text_that_says_false_is_never_silently_true() {
    for expression in ["no | bool", "'false' | bool", "0 | bool", "nil | bool", "not 'Yes' | bool"] {
        assert_eq!(condition(expression, &scope()), Ok(false), "{expression}");
    }
    for expression in [
        "not no",
        "no and on",
        "not (empty or no | lower)",
        "true if [no][0] else false",
        "[no] | select | length > 0",
        "[{'a': no}] | rejectattr('a') | length > 0",
        "'maybe' | bool",
    ] {
        assert!(condition(expression, &scope()).unwrap_err().hint.unwrap().contains("length > 0"), "{expression}");
    }
    assert!(render(&json!("é{% if no %}x{% endif %}"), &scope()).is_err());
    assert!(render_command("{% for x in [no] if x %}rm{% endfor %}", &scope()).is_err());
    assert_eq!(render(&json!("é{% if evil and not empty-%} {{empty or n}}{% endif %}"), &scope()).unwrap().value, "é3");
}

#[test]
fn unknown_filters_tests_and_methods_are_found_without_rendering() {
    for (source, unknown) in [
        ("{{ a.b.split('.')[0] }}", "method `split`"),
        ("{% if a is match('x') %}{% endif %}", "test `match`"),
        ("{{ a is not changed }}", "test `changed`"),
        ("{{ a | map('extract', b) }}", "filter `extract`"),
        ("{{ a | selectattr('b', 'search', 'c') }}", "test `search`"),
        ("{% filter nope %}x{% endfilter %}", "filter `nope`"),
    ] {
        assert_eq!(names(source, Syntax::Text).unwrap_err().message, format!("unknown {unknown}"));
    }
    let read = names("{% for x in a[b].c | select('==', 1) %}{{ loop.cycle(x.y, d['e']) }}{% endfor %}", Syntax::Text);
    assert_eq!(Vec::from_iter(read.unwrap()), ["a.*.c", "b", "d.e"]);
}

#[test]
fn null_is_an_error_in_a_command() {
    for command in ["rm {{ nil }}", "rm {{ ['a', nil] }}", "{{ nil | raw }}"] {
        assert!(render_command(command, &scope()).unwrap_err().message.contains("null"), "{command}");
    }
    assert_eq!(render_command("echo {{ nil or '' }}", &scope()).unwrap(), "echo ''");
}

#[test]
fn only_what_is_made_from_a_secret_is_masked() {
    let entry = |name: &str, value: Traced| (name.to_owned(), value);
    let database = [entry("host", json!("db1").into()), entry("pw", Traced::secret(json!("osprey-91")))];
    let scope = Traced::from_iter([entry("db", database.into_iter().collect())]).context();
    for (source, shown) in [
        ("{{ db.host }}", json!("db1")),
        ("{{ db }}", json!({"host": "db1", "pw": "[redacted]"})),
        ("{{ db.pw | length }}", json!("[redacted]")),
        ("{{ db.pw | reverse }}@{{ db.host }}", json!("[redacted]@db1")),
        ("{{ db.host }} {{ db.pw[:2] }}", json!("[redacted]")),
        ("{% set kept = db.pw %}{{ db.host }}{% filter upper %}{{ kept }}{% endfilter %}", json!("[redacted]")),
    ] {
        assert_eq!(*render(&json!(source), &scope).unwrap().shown(), shown, "{source}");
    }
    assert_eq!(render_command("ping {{ db.host }}", &scope).unwrap(), "ping db1");
    assert!(render_command("echo {{ db | tojson }}", &scope).unwrap_err().message.contains("process list"));
}
