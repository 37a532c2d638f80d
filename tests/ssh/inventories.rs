//! Variables as a run uses them.

use crate::harness::{FRAGILE, Sandbox};
use crate::support::files;

#[test]
#[ignore = "needs sshd: make test"]
fn vaulted_values_reach_the_host_and_nothing_else_also_on_a_resume() {
    let sandbox = Sandbox::new();
    let fixtures = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/vault");
    sandbox.sh(&format!("mkdir -p group_vars/all; cp {fixtures}/*.yml group_vars/all/; cp {fixtures}/password .; sed -i /ansible_host/d inventory.ini"));
    sandbox
        .write("group_vars/all/plain.yml", "both: '{{ in_file }}+{{ inline }}'\nnever_used: '{{ nothing | ipaddr }}'");
    let echo = "\n- {hosts: h1, irreversible: true, env: {A: '{{ hostvars.h1.both }}', B: '{{ in_file }}'}, run: 'echo \"$A $B\" | tee @/got'}";
    sandbox.book(&format!("params: {{in_file: {{}}}}\nsteps:{FRAGILE}{echo}"));
    sandbox.apply("").exits(2).says(&["file.yml: it is encrypted", "--vault-password-file"]);
    let first = sandbox.apply("--vault-password-file password --no-rollback").exits(4);
    sandbox.sh("touch mended; mv password moved");
    sandbox.runbook("resume --yes").exits(2).says(&["--vault-password-file"]);
    let second = sandbox.converse("resume --yes -J", &[("password: ", "fixture-password")]).exits(0);
    assert_eq!(sandbox.read("got"), "from-the-vault+{{ inline }} secret from-the-vault\n");
    let mut shown = files(&sandbox.path("state"));
    shown.retain(|(path, _)| !path.contains("/private/"));
    for (place, text) in shown.into_iter().chain([first, second].map(|ran| ("the screen".to_owned(), ran.all()))) {
        assert!(!text.contains("from-the-vault") && !text.contains("}} secret"), "{place}: {text}");
    }
}
