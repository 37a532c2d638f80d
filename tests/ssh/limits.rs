//! Full disks, large files and slow hosts.

use std::net::{TcpListener, TcpStream};
use std::time::Duration;

use crate::harness::{LOOK, Sandbox, step};
use crate::support::{run, under_test};

#[test]
#[ignore = "needs sshd: make test"]
fn what_cannot_be_passed_on_whole_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.book(&format!("steps:\n- {{hosts: h1, run: 'echo {}', irreversible: true}}", "x".repeat(140_000)));
    sandbox.apply("").exits(3).says(&["longer than 128000 bytes"]);
    let latin = r"{id: a, hosts: h1, run: printf 'caf\351', read_only: true}";
    sandbox.book(&format!(
        "steps:\n- {latin}\n- {{hosts: h1, file.write: {{path: '@/conf', content: '{{{{ steps.a.stdout }}}}'}}}}"
    ));
    sandbox.apply("").exits(3).says(&["not UTF-8"]);
}

#[test]
#[ignore = "needs sshd: make test"]
fn a_large_file_gets_no_diff_and_large_output_no_large_page() {
    let sandbox = Sandbox::new();
    sandbox.sh("seq 400000 > conf");
    sandbox.book("steps:\n- {hosts: h1, file.write: {path: '@/conf', content: x}}\n- {hosts: web, run: seq 130000, read_only: true}");
    assert!(sandbox.apply("").exits(0).says(&["over 256 KiB"]).all().len() < 10_000);
    sandbox.runbook("report --out run.html").exits(0);
    assert!(sandbox.read("run.html").len() < 200_000);
    assert_eq!(sandbox.runbook("runs --output json").json()[0]["status"], "succeeded");
}

#[test]
#[ignore = "needs sshd: make test"]
fn output_that_is_lost_or_would_overwrite_a_file_is_an_error() {
    let sandbox = Sandbox::new();
    sandbox.book(&format!("steps:{}", step("a"))).apply("").exits(0);
    for line in ["plan book.yaml -i inventory.ini --output json", "audit show"] {
        let command = format!("exec {} {line} > /dev/full", under_test());
        run(sandbox.program("sh").args(["-c", &command])).exits(3).says(&["standard output"]);
    }
    let inventory = sandbox.read("inventory.ini");
    sandbox.runbook("plan book.yaml -i inventory.ini --out inventory.ini").exits(2);
    sandbox.runbook("report --out inventory.ini").exits(2);
    assert_eq!(sandbox.read("inventory.ini"), inventory);
    for _ in 0..2 {
        sandbox.runbook("plan book.yaml -i inventory.ini --out plan.json").exits(0);
        sandbox.runbook("report --out run.html").exits(0);
    }
}

#[test]
#[ignore = "needs sshd: make test"]
fn a_silent_host_gets_as_long_as_ansible_gives_it() {
    // With its queue full, a port drops packets as a dead host does.
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = silent.local_addr().unwrap();
    let _queue: Vec<_> =
        std::iter::from_fn(|| TcpStream::connect_timeout(&address, Duration::from_millis(500)).ok()).collect();
    let sandbox = Sandbox::new();
    sandbox.add_variables(&format!("ansible_port={}", address.port()));
    sandbox.book(LOOK).apply("").exits(3).says(&["no answer in 10.0 s"]);
    sandbox.write("ansible.cfg", "[defaults]\ntimeout = 1\n");
    sandbox.apply("").exits(3).says(&["no answer in 1.0 s"]);
}
