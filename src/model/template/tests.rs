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
        ("{{ a.b.splt('.')[0] }}", "method `splt`"),
        ("{% if a is mach('x') %}{% endif %}", "test `mach`"),
        ("{{ a is not exists }}", "test `exists`"),
        ("{{ a | map('extrac', b) }}", "filter `extrac`"),
        ("{{ a | selectattr('b', 'serch', 'c') }}", "test `serch`"),
        ("{{ lookup('env', 'HOME') }}", "function `lookup`"),
        ("{% filter nope %}x{% endfilter %}", "filter `nope`"),
    ] {
        assert_eq!(names(source, Syntax::Text).unwrap_err().message, format!("unknown {unknown}"));
    }
    let read = names("{% for x in a[b].c | select('==', 1) %}{{ loop.cycle(x.y, d['e']) }}{% endfor %}", Syntax::Text);
    assert_eq!(Vec::from_iter(read.unwrap()), ["a.*.c", "b", "d.e"]);
}

#[test]
fn an_unknown_name_gets_the_nearest_one_or_what_to_do_instead() {
    for (source, hint) in [
        ("{{ a | regexp_replace('b') }}", "did you mean `regex_replace`?"),
        ("{{ a | ansible.builtin.lenght }}", "did you mean `length`?"),
        ("{{ a is defnied }}", "did you mean `defined`?"),
        ("{{ a.startwith('b') }}", "did you mean `startswith`?"),
        ("{{ a | changed }}", "it is a test; write `is changed`"),
    ] {
        assert_eq!(names(source, Syntax::Text).unwrap_err().hint.unwrap(), hint);
    }
}

#[test]
fn each_listed_name_exists_and_is_in_the_manual() {
    let manual = include_str!("../../../docs/templates.md");
    for kind in [Kind::Filter, Kind::Test, Kind::Method] {
        for name in kind.all() {
            assert!(callees::exists(kind, name), "{name}");
            assert!(manual.contains(&format!("`{name}`")), "{name}");
        }
    }
}

#[test]
fn a_bad_constant_pattern_is_found_without_rendering() {
    for source in ["{{ a | regex_search('(?<=v)1') }}", "{{ a | select('match', '(') }}", r"{{ a is match('(b)\1') }}"]
    {
        assert!(names(source, Syntax::Text).unwrap_err().message.contains("regular expression"), "{source}");
    }
}

#[test]
fn a_command_quotes_a_value_once() {
    let command =
        "x {{ evil | quote }} {{ nil | quote }} {{ list | map('quote') | join(' ') | raw }} {{ evil.split(';') }}";
    assert!(names(command, Syntax::Command).is_ok());
    assert_eq!(render_command(command, &scope()).unwrap(), "x '{{ n }}; rm' '' 'a b' c '{{ n }}' ' rm'");
    let twice = names("x {{ list | map('quote') | join(' ') }}", Syntax::Command);
    assert!(twice.unwrap_err().message.contains("quoted again"));
}

#[test]
fn rewriting_keeps_the_meaning_of_parentheses_and_white_space_control() {
    for (source, expected) in [
        ("é {{- (deep).a.b | default('x') | basename -}} !", "éx!"),
        ("{{ ((deep.a).b is defined) | ternary(1, 2) }}{{ (no | basename) }}", "2No"),
        ("{{ deep[deep.a.b | default('key')] | default(0) }}.", "1."),
        ("{{ 'a' if not deep.a.b | default(false) else 'b' | basename }}.", "a."),
    ] {
        assert_eq!(render(&json!(source), &scope()).unwrap().value, expected, "{source}");
    }
}

#[test]
fn no_filter_test_or_method_panics_or_quotes_a_secret() {
    let scope = Traced::from_iter([("pw".to_owned(), Traced::secret(json!("(osprey-91\\é")))]).context();
    let values = ["pw", "''", "-1", "10 ** 18", "none", "[pw, [1]]", "{'a': pw}", "absent"];
    for (kind, mark) in [(Kind::Filter, " | "), (Kind::Test, " is "), (Kind::Method, ".")] {
        for name in kind.all().into_iter().filter(|name| kind.is_added(name) || ["indent", "join"].contains(name)) {
            let calls = values.map(|it| [it.to_owned(), format!("pw, {it}"), format!("'é*', {it}")]).concat();
            for (subject, arguments) in
                values.iter().flat_map(|it| calls.iter().map(move |call| (it, call.as_str())).chain([(it, "")]))
            {
                let source = format!("({subject}){mark}{name}({arguments})");
                let shown = match evaluate(&source, &scope) {
                    Ok(result) => result.shown().to_string(),
                    Err(fault) => format!("{fault} {}", fault.hint.as_ref().unwrap()),
                };
                assert!(!shown.contains("osprey"), "{source}: {shown}");
            }
        }
    }
}

#[test]
fn a_file_has_jinjas_escapes_and_pythons_forms() {
    let source = r"{{ list | map('regex_replace', '(\\w)$', '<\\1>') | join('\n') }} {{ on }} {{ evil.split(';') }}";
    assert!(names(source, Syntax::File).is_ok());
    assert_eq!(file::render("a.j2", source, &scope()).unwrap().value, "a <b>\n<c> True ['{{ n }}', ' rm']");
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
