//! Secrets go through random chains of filters, and are found in no output and no stored file.

use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use serde_json::{Value, json};

use crate::harness::Sandbox;
use crate::support::files;

/// `HOST.` stands before a variable that is read by its bare name.
const SOURCES: [&str; 11] = [
    "word",
    "hostvars[groups.web[0]].vaulted",
    "hostvars.h1.service_token",
    "hostvars.h1.database.password",
    "hostvars.h1.derived",
    "steps.mint.stdout",
    "HOST.vaulted",
    "HOST.service_token",
    "HOST.database.get('password')",
    "(HOST.database | dict2items | last).value",
    "('h1' | extract(hostvars, 'derived'))",
];

/// Each takes text and gives text.
const FILTERS: [&str; 31] = [
    " | upper",
    " | lower",
    " | title",
    " | reverse",
    " | tojson",
    " | replace('e', '3')",
    " | list | join('.')",
    " | list | sort | join",
    " | list | batch(5) | map('join') | join('\n') | indent(2)",
    " | split('-') | reverse | join('_')",
    " | escape | string",
    " | pprint",
    " | default('x') | trim('z')",
    " | list | unique | join",
    " | b64encode",
    " | b64encode | b64decode",
    " | hash('sha256')",
    " | checksum",
    " | quote",
    " | regex_replace('(.)(.)', '\\g<2>\\g<1>')",
    " | regex_search('(?s).+')",
    " | regex_findall('.') | join(':')",
    " | regex_escape",
    " | to_json",
    " | to_nice_json | from_json",
    " | to_yaml | from_yaml",
    " | list | product('x' | list) | flatten | join",
    " | list | union(['+', '=']) | difference(['q']) | join",
    " | splitext | join('~') | mandatory",
    " | list | zip(range(999)) | map('first') | map('basename') | join",
    " | urlencode",
];

/// `@` is the expression.
const TEMPLATES: [&str; 8] = [
    "{{ @ }}",
    "{{ (@)[1:] }}",
    "{{ (@).upper().split('-') | join('+') }}",
    "{{ true | ternary(@, '') }}",
    "{{ ({} | combine({'a': @})).values() | first }}",
    "{% set kept = @ %}{{ kept }}",
    "{% for part in [@] %}{{ part }}{% endfor %}",
    "{% if true %}{{ '' ~ (@) }}{% endif %}",
];

fn chain() -> impl Strategy<Value = String> {
    let pick = prop::sample::select::<&str>;
    let filters = prop::collection::vec(pick(&FILTERS[..]), 1..4);
    (pick(&SOURCES[..]), filters, pick(&TEMPLATES[..]))
        .prop_map(|(source, filters, template)| template.replace('@', &(source.to_owned() + &filters.concat())))
}

/// A step that leaves the value in `seen/N`. A command also prints it, as it is and in base64.
fn sink(number: usize, value: &str) -> Value {
    // `for_each` has no host.
    let value = value.replace("HOST.", if number % 5 == 3 { "hostvars.h1." } else { "" });
    let path = format!("@/seen/{number}");
    let keep = format!("tee {path}; echo; base64 {path}; cat {path} >&2");
    let undo = json!({"run": format!("cat {path} > /dev/null")});
    let print = format!("printf %s \"$V\" | {keep}");
    match number % 5 {
        0 => json!({"hosts": "h1", "env": {"V": value}, "run": print, "undo": {"run": "echo \"$V\""}}),
        1 => json!({"hosts": "h1", "stdin": value, "run": keep, "undo": undo}),
        2 => json!({"hosts": "h1", "name": value, "file.write": {"path": path, "content": value}}),
        3 => json!({"hosts": "h1", "for_each": [value], "stdin": "{{ item }}", "run": keep, "undo": undo}),
        _ => json!({"hosts": "h1", "use": "inner.yaml", "with": {"text": value, "path": path}}),
    }
}

#[test]
#[ignore = "needs sshd: make test"]
fn no_chain_of_filters_lets_a_secret_out() {
    let mut runner = TestRunner::new(Config { rng_seed: RngSeed::Fixed(7), ..Config::default() });
    let chains = prop::collection::vec(chain(), 100).new_tree(&mut runner).unwrap().current();
    let sandbox = Sandbox::new();
    sandbox.sh("mkdir seen");
    sandbox.write_vault("group_vars/all.yml", "vaulted: Quokka-93-ferry\n");
    sandbox.add_variables("service_token=Wombat_41/jetty\ndatabase={'host': 'db', 'password': 'Numbat+57-wharf'}\nderived={{ vaulted | b64encode }}");
    sandbox.write("secrets.yaml", "word: Bilby\"26\\-skiff");
    sandbox.write("minted", "Dingo-88-ketch");
    sandbox.write(
        "inner.yaml",
        "version: 1\nname: inner\nparams: {text: {}, path: {}}\noutputs: {said: '{{ steps.say.stdout | reverse }}'}
steps: [{id: say, hosts: h1, stdin: '{{ text }}', run: 'tee {{ path }}', undo: {run: ':'}}]",
    );
    let mint = json!({"id": "mint", "hosts": "h1", "run": "cat @/minted", "secret": true, "read_only": true});
    let mut steps: Vec<Value> =
        [mint].into_iter().chain(chains.iter().enumerate().map(|(at, it)| sink(at, it))).collect();
    steps.insert(50, json!({"pause": "Half-way"}));
    sandbox.book(&format!("params: {{word: {{secret: true}}}}\nsteps: {}", json!(steps)));

    let given = "-e @secrets.yaml --vault-password-file password -vvv";
    let mut shown = String::new();
    for format in ["text", "json", "markdown"] {
        shown += &sandbox
            .runbook(&format!("plan book.yaml -i inventory.ini --out plan.json --output {format} {given}"))
            .exits(0)
            .all();
    }
    shown += &sandbox.runbook(&format!("apply --plan plan.json --output json {given}")).exits(4).all();
    shown += &sandbox.runbook(&format!("resume --yes {given}")).exits(0).all();
    let seen: Vec<String> = (0..chains.len()).map(|number| sandbox.read(&format!("seen/{number}"))).collect();
    shown += &sandbox.runbook(&format!("rollback {} --yes {given}", sandbox.latest_run())).exits(0).all();
    sandbox.runbook("report --out run.html").exits(0);
    shown += &(sandbox.runbook("audit show").all() + &sandbox.read("run.html") + &sandbox.read("plan.json"));

    let outputs = [files(&sandbox.path("state")), vec![("the output".to_owned(), shown)]].concat();
    for (chain, value) in chains.iter().zip(&seen) {
        assert!(value.len() >= 8, "{chain} gave `{value}`");
        let escaped = json!(value).to_string();
        let encoded = sandbox.sh(&format!("printf %s {} | base64 | head -1", shlex::try_quote(value).unwrap()));
        let forms = [value.as_str(), escaped.trim_matches('"'), &encoded, "uokka", "ombat", "umbat", "ilby", "ingo-88"];
        for (place, text) in &outputs {
            // Short words are in ciphertext by chance.
            let is_found = |form: &&&str| text.contains(**form) && (form.len() >= 8 || !place.contains("/private/"));
            assert_eq!(forms.iter().find(is_found), None, "of {chain}, in {place}");
        }
    }
}
